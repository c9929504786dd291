/* One address to probe, and why it was chosen. */
#pragma once

#include "dwarf/code/function.h"

enum site_role {
	SITE_ENTRY,
	SITE_INLINED, /* the entry of an inlined copy */
	SITE_LINE,
	SITE_OFFSET, /* exactly where the user said */
	SITE_RETURN, /* takes the kernel's return probe, which replaces the return address */
	SITE_EXIT, /* a return instruction, which takes an ordinary probe */
	/* These follow a tail call into its callee, only in a trace: see tail_calls.h. */
	SITE_TAIL_CALL,
	SITE_TAIL_ENTRY,
	SITE_TAIL_JUMP,
	SITE_TAIL_EXIT,
	/* These wait for it in the caller instead: see landings.h. */
	SITE_DEPARTURE,
	SITE_LANDING,
	SITE_APPROACH,
	SITE_MARKER,
};

/* Whether it shows no values, and only helps another site to know which call has returned. */
static inline bool site_role_is_auxiliary(enum site_role role)
{
	return role == SITE_TAIL_CALL || role == SITE_TAIL_ENTRY || role == SITE_TAIL_JUMP ||
	       role == SITE_APPROACH;
}

/*
 * Whether it watches a call that has left its function by a jump. It may lie in other code, but its
 * `function` is the one that was left.
 */
static inline bool site_role_is_of_tail_call(enum site_role role)
{
	return role >= SITE_TAIL_CALL && role <= SITE_APPROACH;
}

static inline bool site_role_is_return(enum site_role role)
{
	return role == SITE_RETURN || role == SITE_EXIT || site_role_is_of_tail_call(role);
}

struct site {
	struct binary *binary;
	struct function *function; /* NULL only at an SDT marker in code that nothing describes */
	struct scope *scope; /* the innermost whose variables are visible; NULL without DWARF */
	enum site_role role;
	char *name; /* of the function that it is a site of; may be NULL */
	uint64_t address; /* where the probe goes */
	/* The place that it stands for. The two differ where no probe can sit on that. */
	uint64_t pc;
	unsigned view; /* which of the statements that start at `pc` */
	unsigned line; /* for SITE_LINE */
	/* What the instructions between `address` and `pc` change. */
	uint32_t changed_registers, changed_vectors;
	bool changed_memory;
	bool is_outside_code; /* it has no function, and sees the globals of the whole file */
	bool is_on_wide_nop; /* which is unsafe on the kernels that placement.c names */
	struct value *condition; /* a hit counts only where this is not 0; NULL if all do */
	bool is_first_poll; /* it stands for the call of an async fn, if its future has yet to run
			     */
	bool is_in_flight; /* its note is of a jump that has yet to arrive: see tail_calls.h */
	uint64_t jump_target; /* of SITE_DEPARTURE, where that is known; else 0 */
	uint64_t landing; /* of SITE_LANDING and SITE_APPROACH: the return address */
	bool is_unplaced; /* a SITE_LANDING that may be anywhere; `address` then says nothing */
	/* Why it may not fire once for each call or arrival, as a clause; NULL when it is exact. */
	const char *why_approximate;
	/* Where its call began, which a trace may look back to; or why it cannot. Not owned. */
	const struct site *entry;
	const char *why_no_entry;
	bool looks_back; /* DW_OP_entry_value is to be taken from there */
	struct site *twin; /* a copy whose code the compiler merged with this one's, or NULL */
};

struct site *site_new(struct function *function, struct scope *scope, enum site_role role,
		      uint64_t pc);
/* Has a site that was placed in other code stand for `function`. */
void site_stand_for(struct site *site, struct function *function);
void site_free(struct site *site);
GPtrArray *site_array(void);
/* Gives `why`, which may be NULL, to those of the sites from `first` on that are so far exact. */
void site_doubt(GPtrArray *sites, guint first, const char *why);
/*
 * When the compiler merges the code of two inlined copies, both have a site at one address, and a
 * call would count twice. Of the sites from `first` on, this keeps one, with the other as its twin.
 */
void site_merge_twins(GPtrArray *sites, guint first);

struct site_description {
	char *function; /* the innermost, inlined or not; NULL when unknown */
	const struct source_file *file; /* NULL when unknown */
	unsigned line;
	bool is_inlined;
	/* Where that function is declared, and whether the site is at its entry. */
	const struct source_file *declared_file;
	unsigned declared_line;
	bool is_entry;
};

void site_describe(const struct site *site, struct site_description *description);
/* `ship+50`, from the symbol that holds the site. */
char *site_label(const struct site *site);
