/*
 * Standard output for a stream of hits. A reader that stalls or goes away must not keep the
 * command from seeing a signal or its deadline, so this never blocks for long.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct outlet {
	GString *text; /* append whole lines here */
	size_t written;
	bool is_file;
	int failure; /* an errno; EPIPE once the reader has gone */
};

void outlet_init(struct outlet *outlet);
void outlet_clear(struct outlet *outlet);
typedef struct outlet outlet;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(outlet, outlet_clear)

/* Whether more should wait until this has been written. */
bool outlet_is_full(const struct outlet *outlet);
/* Writes what the reader takes, waiting up to `ms` at a time for it. True if all is written. */
bool outlet_flush(struct outlet *outlet, int ms);
