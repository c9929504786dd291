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

/* What the hits of a site are for. */
enum subject_part {
	SUBJECT_SHOWN,
	SUBJECT_BEGINNING, /* of a span */
	SUBJECT_END,
	SUBJECT_CALL, /* they tell where the calls of a function begin and end */
	SUBJECT_PARTNER, /* they only serve another site of their spec */
};

/* What the two ends of a span have in common. */
enum span_key {
	SPAN_NONE, /* the trace has no spans */
	SPAN_BY_THREAD,
	SPAN_BY_GOROUTINE,
	SPAN_BY_NUMBER,
	SPAN_BY_VALUE, /* any other field `key`, such as a text */
	SPAN_BY_CALL,
};

/* See lending.h. */
struct lending {
	const struct subjects *subjects;
	GArray *lenders; /* of struct place */
	GPtrArray *names; /* of their fields, once each */
	GPtrArray *terms; /* of struct lent_term */
	struct lending *outer; /* from which the lenders borrow in turn; or NULL */
	bool is_pretty;
};

struct subjects {
	GPtrArray *resolutions; /* those that have a `call` come first */
	GPtrArray *existing;
	GPtrArray *borrowed; /* of struct plan_event: one on the file of each uprobe among those */
	GHashTable *hidden; /* by struct resolved_site or struct existing: see hidden.h */
	GHashTable *parts; /* by struct resolution or struct existing, where it is a span's */
	enum subject_part judged; /* the hits that --where, --by and --hist speak of */
	enum span_key span_key;
	GHashTable *keys; /* the struct field `key` of each site or event, if spans go by that */
	GPtrArray *unshown; /* owns those of the ends */
	bool is_key_in_process; /* so the same in another one is another key */
	bool is_pending;
	/* NULL without spans, and unless the other hits count only within calls: see lending.h. */
	struct lending *of_beginnings, *of_calls;
};

struct subjects subjects_new(void);
void subjects_clear(struct subjects *subjects);
typedef struct subjects subjects;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(subjects, subjects_clear)

/* The argument of --trace, --from, --to or --watch. */
bool subjects_add(struct subjects *subjects, struct targets *targets, const struct request *request,
		  GError **error);
/* The argument of --trace-plan. */
bool subjects_add_plan(struct subjects *subjects, struct targets *targets,
		       const struct request *request, GError **error);
/* `site` is one of the resolution's sites or entries. */
enum subject_part subjects_part_of_site(const struct subjects *subjects,
					const struct resolution *resolution,
					const struct resolved_site *site);
enum subject_part subjects_part_of_event(const struct subjects *subjects,
					 const struct existing *event);
/* Fails for more sites than --max-probes allows. */
bool subjects_check_size(const struct subjects *subjects, const struct query *query,
			 GError **error);
