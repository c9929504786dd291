/* Names as people write them, matched against names as compilers spell them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A C++, Rust or Go path, with template arguments and parameters where it has them. */
struct name;

struct name *name_parse(const char *text);
void name_free(struct name *name);
typedef struct name name;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(name, name_free)

/* The index key of the last component. */
const char *name_key(const struct name *name);
/* An identifier that the mangled symbol of every match contains. May be empty. */
const char *name_needle(const struct name *name);
/* The same for any text, or for a glob: the longest word that a symbol has to spell out. */
char *name_longest_word(const char *text, bool is_glob);
bool name_has_parameters(const struct name *name);
/* Whether `typed` is `full`, or a suffix of it that leaves out what people leave out. */
bool name_matches(const struct name *typed, const char *full);

bool name_is_glob(const char *text);
/* Whether the glob matches `full`, or a suffix of it that starts at a component. */
bool name_glob_matches(const char *glob, const char *full);
/* The part of a glob that applies to index keys. */
const char *name_glob_last(const char *glob);

/* The length of the `operator` token that starts at `text`, or 0. `start` begins the string. */
size_t name_operator_length(const char *start, const char *text);
