/* A site in the file of a made-up process, and the record that each engine gets of a hit there. */
#pragma once

#include "probe/bpf/program.h"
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

/* Runs the site's whole program. The record is empty if that drops the hit. `where` may be NULL. */
struct record fake_site_run_bpf(struct fake_site *site, const struct fake_hit *hit,
				const struct where *where, const struct test *tests);
/* Fetches the arguments of the site's definition as the kernel does. */
struct record fake_site_run_tracefs(struct fake_site *site, const struct fake_hit *hit);
