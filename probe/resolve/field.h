/* A spec's arguments at one site: each with its name, and its value or why it has none. */
#pragma once

#include "dwarf/vars/sdt.h"
#include "probe/plan/lower.h"
#include "probe/spec/spec.h"

struct field {
	char *name; /* NULL for raw syntax and $retval, unless the user named them */
	char *text; /* for messages: the argument as typed, or the variable's name */
	bool is_implied; /* by $vars, $params or a marker, not named by the user */
	char *type; /* the user's `:TYPE`, or NULL */
	/* Exactly one of these three is set. */
	struct value *value; /* typed, and available */
	char *fetch; /* raw syntax */
	char *problem; /* a whole message */
	bool is_bare_result; /* just `$retval`, which perf leaves without a type */
	struct lowering where;
};

/* Of struct field. `marker` is NULL unless the site is one. Only --trace `shows_structs`. */
GPtrArray *field_list(const struct spec *spec, const struct site *site, const struct marker *marker,
		      bool shows_structs, GError **error);
/* Whether the spec has arguments that only hold their values after the prologue. */
bool field_needs_frame(const struct spec *spec);

struct lowering field_lowering(const struct site *site);
/* Takes over `value`. It becomes unavailable if the site had to move past what changes it. */
struct value *field_guard(const struct site *site, struct value *value);
/* Turns a field into a problem. `reason` completes "it ...". */
void field_give_up(struct field *field, const struct site *site, const char *reason);
