/* One argument of a spec: `[NAME=]EXPRESSION`. */
#pragma once

#include "probe/spec/expression.h"

enum argument_kind {
	ARGUMENT_VALUE,
	ARGUMENT_PARAMETERS, /* $params */
	ARGUMENT_LOCALS, /* $vars */
	ARGUMENT_RESULTS, /* $results */
};

struct argument {
	enum argument_kind kind;
	char *name; /* NULL when none was given */
	struct expression *expression;
};

struct argument *argument_parse(const char *text, GError **error);
/* The same for the value of an option, where an operator needs no parentheses. */
struct argument *argument_parse_alone(const char *text, GError **error);
void argument_free(struct argument *argument);
typedef struct argument argument;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(argument, argument_free)

/* What its field is called without a name. NULL where that goes by its position. */
char *argument_default_name(const struct expression *expression);
bool argument_has_result(const struct argument *argument);
char *argument_format(const struct argument *argument);
