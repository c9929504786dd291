/*
 * The resolver: from a spec to its sites, each with a typed value tree for each argument. It knows
 * nothing of what will read them. Adding lowers the trees to definitions (define.h), and each
 * engine of a trace to what it runs. It has no side effects, and needs no privileges.
 */
#pragma once

#include "probe/resolve/field.h"
#include "probe/resolve/locate.h"

struct resolved_site {
	const struct site *site; /* NULL for one from a stored plan */
	struct plan_site *place; /* its definition has no name and no arguments */
	struct lowering where;
	char *group, *stem; /* for the name of its event */
	const char *function; /* what a glob matched; else NULL */
	struct exactness exactness;
	GPtrArray *fields; /* of struct field */
};

struct resolution {
	struct spec *spec; /* NULL for a stored plan, and for a line of -L */
	char *text; /* of the spec */
	struct located located; /* its `notes` are the warnings */
	GPtrArray *sites; /* of struct resolved_site */
};

struct resolution *resolve_request(struct targets *targets, const struct request *request,
				   GError **error);
/* The same in one binary. Takes over `spec`. */
struct resolution *resolve_in(struct target *target, const struct query *query, struct spec *spec,
			      GError **error);
/* One line of a listing, without arguments. It may have no sites. */
struct resolution *resolve_line(struct target *target, const struct query *query,
				const struct listing *listing, unsigned line, GError **error);
/* An event of a stored plan, or an installed one, which has been checked against `target`. */
struct resolution *resolve_stored(struct target *target, const struct plan_event *event);

void resolve_free(struct resolution *resolution);
typedef struct resolution resolution;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(resolution, resolve_free)

/* Exact only if every site is. */
struct exactness resolve_join_exactness(struct exactness a, struct exactness b);
/* Fails for more sites than --max-probes allows. */
bool resolve_check_size(const struct query *query, uint64_t sites, GError **error);
