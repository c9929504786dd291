/*
 * Standard output for a stream of hits. A reader that stalls or goes away must not keep the
 * command from seeing a signal or its deadline, so this never blocks for long.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct output {
	GString *text; /* append whole lines here */
	size_t written;
	bool is_file;
	int failure; /* an errno; EPIPE once the reader has gone */
};

void output_init(struct output *output);
void output_clear(struct output *output);
typedef struct output output;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(output, output_clear)

/* Whether more should wait until this has been written. */
bool output_is_full(const struct output *output);
/* Writes what the reader takes, waiting up to `ms` at a time for it. True if all is written. */
bool output_flush(struct output *output, int ms);
