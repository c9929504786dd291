/*
 * --where: a condition in the syntax of the kernel's event filters. probe always tests it itself.
 * An engine tests what it can in the kernel as well, so that most hits that fail are never
 * recorded.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define WHERE_MAX_LENGTH 4000
#define WHERE_MAX_DEPTH 32

enum relation {
	RELATION_EQUAL,
	RELATION_UNEQUAL,
	RELATION_AT_MOST,
	RELATION_AT_LEAST,
	RELATION_LESS,
	RELATION_GREATER,
	RELATION_SHARES_BITS,
	RELATION_MATCHES,
};

/* FIELD RELATION OPERAND */
struct comparison {
	char *field; /* `a.b` is a member of a field */
	enum relation relation;
	char *text; /* the operand, without its quotes */
	bool is_integer, is_real;
	bool is_negative; /* then `number` is in two's complement */
	uint64_t number;
	double real;
	unsigned position; /* in where_comparisons() */
};

enum where_kind {
	WHERE_COMPARISON,
	WHERE_NOT,
	WHERE_AND,
	WHERE_OR,
};

struct where_node {
	enum where_kind kind;
	const struct where_node *left, *right;
	const struct comparison *comparison;
};

struct where;

struct where *where_parse(const char *text, GError **error);
/* One or more, which must all hold. */
struct where *where_parse_all(const GPtrArray *texts, GError **error);
void where_free(struct where *where);
typedef struct where where;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(where, where_free)

const struct where_node *where_root(const struct where *where);
/* Of struct comparison, from left to right. */
const GPtrArray *where_comparisons(const struct where *where);
const char *where_relation_text(enum relation relation);

/*
 * A kernel filter that passes all that the condition does, or NULL. `translate` gives one
 * comparison in the kernel's terms, or NULL where the kernel might judge it otherwise.
 */
char *where_for_kernel(const struct where *where,
		       char *(*translate)(const struct comparison *comparison, void *context),
		       void *context);
