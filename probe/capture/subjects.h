/* What a trace is of: specs, saved probes, plans, and events that the kernel already has. */
#pragma once

#include "probe/capture/existing.h"
#include "probe/resolve/resolve.h"

/* What --where, --by and --hist come to at one site: fields that are read and not printed. */
struct hidden_fields {
	struct value *condition; /* a truth; NULL if every hit passes */
	GPtrArray *
		keys; /* of struct field, or NULL where it has none; and last the value of --hist */
};

struct subjects {
	GPtrArray *resolutions;
	GPtrArray *existing;
	GPtrArray *borrowed; /* of struct plan_event: one on the file of each uprobe among those */
	GHashTable *hidden; /* by struct resolved_site or struct existing: see hidden.h */
};

struct subjects subjects_new(void);
void subjects_clear(struct subjects *subjects);
typedef struct subjects subjects;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(subjects, subjects_clear)

/* The argument of --trace. */
bool subjects_add(struct subjects *subjects, struct targets *targets, const struct request *request,
		  GError **error);
/* The argument of --trace-plan. */
bool subjects_add_plan(struct subjects *subjects, struct targets *targets,
		       const struct request *request, GError **error);
/* Fails for more sites than --max-probes allows. */
bool subjects_check_size(const struct subjects *subjects, const struct query *query,
			 GError **error);
