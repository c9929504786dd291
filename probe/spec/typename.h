/* How types are written within an expression: in a cast, and after a colon. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum type_likeness {
	TYPENAME_NOT,
	TYPENAME_MAYBE, /* `a`, `*a` or `a.b`, which is a type unless `a` is a value */
	TYPENAME_SURE,
};

/* Of the text between two parentheses. With TYPENAME_MAYBE, `first` gets its first name. */
enum type_likeness typename_judge(const char *text, char **first);

/* Of the `:TYPE` that `text` starts with: `string`, `u8[4]`, `b3@2/32`. */
size_t typename_display_length(const char *text);
bool typename_check_display(const char *type, GError **error);
