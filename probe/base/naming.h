/* Names that the kernel accepts, for groups, events and fields. */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool naming_is_identifier(const char *text);
/* Each run of other characters becomes `_`, and none is left at the ends. May be empty. */
char *naming_identifier(const char *text);
/* `name` and `suffix`. Past `limit`, the name is cut and ends in a hash of all of it. */
char *naming_fit(const char *name, const char *suffix, size_t limit);
/* `stem`, or the first of `stem_1`, `stem_2`... that is not in `taken`. Adds it there. */
char *naming_unique(GHashTable *taken, const char *stem, size_t limit);
/* A set of names for naming_unique(). */
GHashTable *naming_set(void);
/* `probe_libc` for /lib/libc.so.6. */
char *naming_group(const char *path);
/* `word` for a command in a hint: quoted if a shell would change it. */
char *naming_shell_word(const char *word);
