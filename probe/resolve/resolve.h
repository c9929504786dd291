/*
 * The resolver: from a spec to its sites, each with a typed value tree for each argument. It knows
 * nothing of what will read them. Adding lowers the trees to definitions (define.h), and each
 * engine of a trace to what it runs. It has no side effects, and needs no privileges.
 */
#pragma once

#include "probe/plan/lower.h"
#include "probe/resolve/arguments.h"
#include "probe/resolve/locate.h"

struct resolved_site {
	const struct site *site; /* NULL for one from a stored plan */
	struct plan_site *place; /* its definition has no name and no arguments */
	struct lowering where;
	char *group, *stem; /* for the name of its event */
	const char *function; /* what a glob matched; else NULL */
	struct exactness exactness;
	GPtrArray *fields; /* of struct field */
	GPtrArray *marker_arguments; /* of struct variable; NULL unless it is a marker */
	const struct resolved_site *entry; /* of its call, if it is to be paired with that */
	bool is_entry_optional; /* that only serves to count the calls that never return */
	struct function
		*successor; /* where a departure leads, if the calls of that are followed too */
};

/* A function's place among those whose calls are followed: see callgraph.h. */
struct callgraph_function {
	struct function *function;
	char *name;
	const char *path; /* of its file, as a stack has it */
	unsigned depth; /* by the shortest way; 1 for the top */
	bool is_extra; /* --also names it, so no direct call need lead to it */
	bool has_kernel_return; /* which replaces its return address */
	/* Its first instruction, if that is a departure, which then has no hit of its own. */
	const struct resolved_site *only_jump;
	GHashTable *landings; /* their addresses, as pointers */
	struct type *result; /* NULL where it is not known */
	GHashTable *callees; /* the struct function that it calls directly */
	/* Those of them that make calls for it: its cold or split-off parts, and wrappers. */
	GPtrArray *go_betweens;
	struct binary *cgo_runtime; /* the top's, if that is Go and the tree may have C in it too */
	GPtrArray *successors; /* those that it is known to reach by one or more tail calls */
};

struct resolution {
	struct spec *spec; /* NULL for a stored plan, and for a line of -L */
	char *text; /* of the spec */
	struct located located; /* its `notes` are the warnings */
	GPtrArray *sites; /* of struct resolved_site */
	GPtrArray *entries; /* likewise, those that `sites` are paired with */
	struct callgraph_function
		*call; /* NULL unless its hits only tell where calls begin and end */
	bool counts_calls; /* each of its returns has an entry, so any call that is left has not
			      returned */
	bool is_sequel; /* of the one before it: the same spec, in another process's file */
	GHashTable *awaited; /* the struct function that have landings */
	GHashTable *entry_sites; /* private: the struct site of each function */
};

struct resolution *resolve_request(struct targets *targets, const struct request *request,
				   GError **error);
/* The same in one binary. Takes over `spec`. */
struct resolution *resolve_in(struct target *target, const struct query *query, struct spec *spec,
			      GError **error);
/* One line of a listing, without arguments. It may have no sites. */
struct resolution *resolve_line(struct target *target, const struct query *query,
				const struct listing *listing, unsigned line, GError **error);
/* `spec`, which it takes over, is a %return of this copy. One that never returns has no sites. */
struct resolution *resolve_instance(struct target *target, const struct query *query,
				    struct spec *spec, const struct function_instance *instance,
				    GError **error);
/* Adds the landings of its departures within `callers`, or with NULL anywhere. */
bool resolve_landings(struct resolution *resolution, const struct query *query, GHashTable *callers,
		      GError **error);
/* An event of a stored plan, or an installed one, which has been checked against `target`. */
struct resolution *resolve_stored(struct target *target, const struct plan_event *event);

/* Gives the site an `entry`, for a value that looks back to that. */
bool resolve_pair(struct resolution *resolution, const struct query *query,
		  struct resolved_site *resolved, GError **error);
/* The same for each site from `first` on that tells of the end of a call. */
bool resolve_pair_returns(struct resolution *resolution, const struct query *query, guint first,
			  GError **error);
/* Gives a %return the entries that it lacks for `counts_calls`, where it can. */
void resolve_pair_for_counting(struct resolution *resolution, const struct query *query);
/* An entry without fields, for a function that has no site to pair with it. */
bool resolve_lone_entry(struct resolution *resolution, const struct query *query,
			struct function *function, GError **error);

void resolve_free(struct resolution *resolution);
typedef struct resolution resolution;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(resolution, resolve_free)

/* Without the landings and their approaches, which --max-probes limits apart. */
uint64_t resolve_count_sites(const struct resolution *resolution);
/* Fails for more sites than --max-probes allows. */
bool resolve_check_size(const struct query *query, uint64_t sites, GError **error);
