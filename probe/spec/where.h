/*
 * --where: a condition in the syntax of the kernel's event filters. It is always tested here, as
 * some fields are computed here; the parts that the kernel can test are given to it as well, so
 * that most hits that fail them are never recorded.
 */
#pragma once

#include "probe/trace/hit_value.h"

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
};

struct where;

struct where *where_parse(const char *text, GError **error);
void where_free(struct where *where);
typedef struct where where;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(where, where_free)

/* Of struct comparison, from left to right. */
const GPtrArray *where_comparisons(const struct where *where);
const char *where_relation_text(enum relation relation);

/* A comparison with a field that is missing or could not be read is neither true nor false. */
bool where_holds(const struct where *where,
		 const struct hit_value *(*find)(const char *field, void *context), void *context);
/*
 * A kernel filter that passes all that the condition does, or NULL. `translate` gives one
 * comparison in the kernel's terms, or NULL where the kernel might judge it otherwise.
 */
char *where_for_kernel(const struct where *where,
		       char *(*translate)(const struct comparison *comparison, void *context),
		       void *context);
