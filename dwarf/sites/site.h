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
	/*
	 * These two come only in a trace, and follow a tail call. The first is on the jump: it
	 * shows nothing, and notes the thread and its stack pointer. The second is a return
	 * instruction of the callee: it shows a hit only if there is a note of its thread and stack
	 * pointer, and takes that note. Its `function` and `pc` are those of the jump. Where a jump
	 * is conditional, the note is made at the entry, and the function's own returns take it
	 * too.
	 */
	SITE_TAIL_CALL,
	SITE_TAIL_EXIT,
	SITE_MARKER,
};

static inline bool site_role_is_return(enum site_role role)
{
	return role == SITE_RETURN || role == SITE_EXIT || role == SITE_TAIL_CALL ||
	       role == SITE_TAIL_EXIT;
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
	uint32_t changed_registers;
	bool changed_memory;
	bool may_clobber_red_zone; /* on the kernels that placement.c names */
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
