/* Finding and reading the source files that the debug info names. */
#pragma once

#include "dwarf/binary/binary.h"
#include "dwarf/read/linetab.h"

#define SOURCE_MAX_SIZE (64U << 20)

struct source {
	char *path; /* where it was found */
	char *text;
	GPtrArray *lines; /* without their ends; line 1 is first */
};

/* `folder` is the user's -s, or NULL. */
struct source *source_open(struct binary *binary, const struct source_file *file,
			   const char *folder, GError **error);
void source_free(struct source *source);
typedef struct source source;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(source, source_free)

/* NULL past the end. */
const char *source_line(const struct source *source, unsigned number);
/* A glob over the whole line, with spaces ignored in both. */
bool source_line_matches(const char *line, const char *pattern);
