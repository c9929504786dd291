/* An expression at one site: its value, or why it has none. */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/values/value.h"

/* The VALUE_LENT of a span's duration, or of its age. */
#define FIELD_LENT_DURATION 0

struct field {
	char *name; /* NULL where it goes by its position */
	char *text; /* for messages: the expression without its type, or the variable's name */
	bool is_implied; /* by $vars, $params or a marker, not named by the user */
	char *type; /* the user's `:TYPE`, if that is yet to be applied; or NULL */
	struct value *value; /* typed; NULL with a problem */
	char *fetch; /* of raw syntax, which adding hands on as it is and needs no `value` for */
	char *problem; /* a whole message */
	bool is_partners; /* `value` is a tree of the other probe of the call, which records it */
	bool is_yet_unknown; /* it needs the result or the duration, and the site is a departure */
	bool is_bare_result; /* just `$retval`, which perf leaves without a type */
	bool is_pretty; /* it is shown as its language does */
};

void field_free(struct field *field);
typedef struct field field;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(field, field_free)
GPtrArray *field_array(void);

/* Takes over `value`. */
struct field *field_new(const char *name, struct value *value);
/* NULL if there is none. */
struct field *field_find(const GPtrArray *fields, const char *name);

/* As a hit shows it. */
char *field_name(const struct field *field, guint position);
/* The value with its type applied. It may be unavailable. */
struct value *field_cast(const struct field *field, const struct machine *machine);
/* The same, but under --pretty a string is its text. */
struct value *field_shown(const struct field *field, const struct machine *machine);
/* Whether nothing says what it is, or how many of its bits count. */
bool field_is_bare_word(const struct field *field);
/* Whether it needs the other probe of the same call. */
bool field_looks_back(const struct field *field);
/* The message for a field that cannot be had at `label`. `reason` completes "it ...". */
char *field_problem(const struct field *field, const char *label, const char *reason);
