/* Globs joined by `!`, `&`, `|` and parentheses: `vfs_* & !*_iter`. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FILTER_MAX_LENGTH 4096
#define FILTER_MAX_NESTING 64

struct filter;

struct filter *filter_parse(const char *text, GError **error);
void filter_free(struct filter *filter);
typedef struct filter filter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(filter, filter_free)

bool filter_matches(const struct filter *filter, const char *name);
/* A glob with a colon is matched against `GROUP:EVENT`, any other against the event alone. */
bool filter_matches_event(const struct filter *filter, const char *group, const char *event);
