/* A spec's arguments at one site: each with its name, and its value or why it has none. */
#pragma once

#include "dwarf/vars/sdt.h"
#include "probe/plan/lower.h"
#include "probe/resolve/query.h"
#include "probe/spec/spec.h"

struct field {
	char *name; /* NULL for raw syntax and $retval, unless the user named them */
	char *text; /* for messages: the argument as typed, or the variable's name */
	bool is_implied; /* by $vars, $params or a marker, not named by the user */
	char *type; /* the user's `:TYPE`, or NULL */
	struct value *value; /* typed; NULL with a problem */
	char *fetch; /* of raw syntax, which adding hands on as it is and needs no `value` for */
	char *problem; /* a whole message */
	bool is_at_entry; /* `value` is a tree of the site's entry, and too large to keep there */
	bool is_yet_unknown; /* it needs the result or the duration, and the site is a departure */
	bool is_bare_result; /* just `$retval`, which perf leaves without a type */
	bool is_pretty; /* it is shown as its language does */
};

GPtrArray *field_array(void);
/* Of struct field. `marker` is NULL unless the site is one. Only a trace shows structs. */
GPtrArray *field_list(const struct spec *spec, const struct site *site, const struct marker *marker,
		      const struct query *query, GError **error);
/* Whether it needs the entry of the same call. */
bool field_looks_back(const struct field *field);
/* The value with its cast applied. It may be unavailable. */
struct value *field_shown(const struct field *field, const struct machine *machine);

/* Whether the spec has arguments that only hold their values after the prologue. */
bool field_needs_frame(const struct spec *spec);

struct lowering field_lowering(const struct site *site);
/* Takes over `value`. It becomes unavailable if the site had to move past what changes it. */
struct value *field_guard(const struct site *site, struct value *value);
/* The message for a field that cannot be had at `label`. `reason` completes "it ...". */
char *field_problem(const struct field *field, const char *label, const char *reason);
