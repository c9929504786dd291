/* What a part of an expression has come to, and the state of the pass that finds that out. */
#pragma once

#include "dwarf/base/failure.h"
#include "dwarf/lang/language.h"
#include "dwarf/sites/site.h"
#include "probe/spec/expression.h"
#include "probe/typing/field.h"

struct typing;

/* What an expression of --where, --by or --hist sees, besides the variables. */
struct surroundings {
	const GPtrArray *fields; /* of its site */
	GHashTable *all_names; /* those of the fields of every event */
	bool looks_ahead; /* the other probe is at the return, and can keep nothing for this one */
	/* Gives a term that an earlier hit computes for this one, or NULL. It may be NULL itself.
	 */
	struct value *(*borrow)(const struct typing *typing, const struct term *term);
	void *lending;
	bool wants_number; /* so a variant stands for the one that it may hold */
	/* Is told of each test or key, by where it starts. `why_not` is NULL if it can be had. */
	void (*note)(void *context, size_t start, const GError *why_not);
	void *context;
	bool has_own_name; /* it has met a field or a variable */
	bool lacks_name; /* it has met a name that means nothing at this site */
};

/* Where an expression is typed. A site without a function has no variables. */
struct typing_place {
	const struct site *site;
	const GPtrArray *marker_arguments; /* NULL unless the site is a marker */
	struct surroundings *surroundings; /* NULL in a spec */
	GPtrArray *warnings;
	bool has_decoder; /* see struct setting */
	bool is_pretty; /* decides only how a field is shown */
	bool is_span_key; /* which stands for its text, if it is a string */
	bool is_pending; /* it is the entry of a call that is shown for not having returned */
};

struct typing {
	struct typing_place place;
	const struct expression *expression;
	GPtrArray *operands; /* owns them */
	const struct term *failed_at;
	bool needs_return; /* it has met the result or the duration */
	bool is_condition;
};

/* It does not change once it is made. */
struct operand {
	struct value *value; /* typed, and possibly unavailable */
	struct value *variant; /* the same as a VALUE_SHOWN, if it is in one: see variants.h */
	const char *text; /* if it is written as one */
	bool is_word; /* that, without quotes */
	bool is_literal, is_negative; /* a number or a constant's name, with at most a sign */
	bool is_partners; /* the tree is one of the other probe of the call */
	bool is_carried; /* to where the probe goes, so nothing on the way disturbs it */
	bool is_bare_word; /* see field_is_bare_word() */
	bool is_spread; /* a slice, to whose elements any further step applies */
	const struct operand *smart_pointer; /* if this is `*r` of a reference to that one */
	/* In a list, `value` stands for each element that this comes to. */
	struct iterator *walk;
	const struct operand *container; /* then the operand that `walk` started from */
};

GPtrArray *operand_array(void);
const struct machine *operand_machine(const struct typing *typing);

/* Takes over the values and the walk. NULL if there is no value. */
const struct operand *operand_new(struct typing *typing, struct operand operand);
/* A part of `whole`, or another view of it. Likewise. */
const struct operand *operand_derived(struct typing *typing, const struct operand *whole,
				      struct value *value);
const struct operand *operand_of_text(struct typing *typing, const char *text, bool is_word);

/* Its value behind any references, which people do not think of as pointers. */
struct value *operand_referent(const struct typing *typing, const struct operand *operand);
/* Takes over `value`, which is derived from the operand's, and gives it as this site has it. */
struct value *operand_here(const struct typing *typing, const struct operand *operand,
			   struct value *value);
/* The same for a number, which the entry can keep. */
struct value *operand_number_here(const struct typing *typing, const struct operand *operand,
				  struct value *value);
/* Takes over what is shown of each element, and gives the list. Without any it is just that. */
struct value *operand_listed(const struct operand *operand, struct value *element);

/* For a message: `const char*`, `text`, `a list`. */
char *operand_type_name(const struct operand *operand);
