/* A site in the file of a made-up process, and the record that each engine gets of a hit there. */
#pragma once

#include "probe/handler/program.h"
#include "probe/resolve/resolve.h"
#include "tests/support/fake_hit.h"

struct fake_site {
	struct elffile file;
	struct binary binary;
	struct plan_site place;
	struct environment environment;
	struct reader *by_bpf, *by_tracefs;
	struct record_form *form;
	GByteArray *data; /* of the latest record */
};

struct fake_site *fake_site_new(const struct machine *machine, bool can_sleep);
void fake_site_free(struct fake_site *site);
typedef struct fake_site fake_site;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fake_site, fake_site_free)

/* Runs the site's whole program. The record is empty if that drops the hit. `condition` may be
 * NULL. */
struct record fake_site_run_bpf(struct fake_site *site, const struct fake_hit *hit,
				const struct decoder *condition);
/* Fetches the arguments of the site's definition as the kernel does. */
struct record fake_site_run_tracefs(struct fake_site *site, const struct fake_hit *hit);

/* Appends a field of this typed value, which it takes over. */
void fake_site_add_field(GPtrArray *fields, const char *name, struct value *value);
/* A --where over such fields, for one of the site's readers. NULL if it is refused. */
struct decoder *fake_site_condition(struct fake_site *site, struct reader *reader,
				    const GPtrArray *fields, const char *text);
/* What probe makes of that at the hit. */
enum outcome fake_site_judge(struct fake_site *site, const struct fake_hit *hit,
			     const struct decoder *condition, uint64_t *truth);
