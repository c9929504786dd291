/*
 * The one language of arguments, --where, --by and --hist, parsed. It knows nothing of types: see
 * probe/typing/typing.h for what an expression means at a site.
 */
#pragma once

#include "dwarf/values/arithmetic.h"
#include "probe/spec/lexer.h"

/* Of --where, and of the keys. An argument is limited by its spec. */
#define EXPRESSION_MAX_LENGTH 4000
#define EXPRESSION_MAX_DEPTH 32
#define EXPRESSION_MAX_STEPS 32
#define EXPRESSION_MAX_NODES 4096

/* The letters are `operands`. */
enum term_kind {
	TERM_NAME, /* `text`, also `$retval` and the like */
	TERM_NUMBER, /* `literal` */
	TERM_QUOTED, /* `text`, without its quotes */
	TERM_RAW, /* `text`, in the kernel's fetch syntax */
	TERM_GROUP, /* (a) */
	TERM_MEMBER, /* a.text, a->text */
	TERM_INDEX, /* a[b] */
	TERM_SLICE, /* a[b:c] */
	TERM_UNARY,
	TERM_BINARY,
	TERM_CONDITIONAL, /* a ? b : c */
	TERM_CAST, /* (text)a */
	TERM_SIZE, /* sizeof a, or sizeof(text) */
	TERM_DISPLAY, /* a:text */
	TERM_LENGTH, /* $len(a) */
	TERM_LIST, /* $list(a, path), or $list(a, text, path) */
	TERM_AT_ENTRY, /* @entry(a) */
};

struct term {
	enum term_kind kind;
	enum operator_kind operator_kind;
	const struct term *operands[3];
	/*
	 * Of `==`, `!=` and `~`, it is what follows as a bare word, or NULL. That counts if the
	 * left side turns out to be text. Where it is no expression, there is no second operand.
	 */
	char *text;
	char **path; /* of members */
	struct literal literal;
	bool is_character; /* it is in single quotes */
	size_t start, end; /* in the source */
};

enum expression_place {
	PLACE_ARGUMENT, /* an operator needs parentheses, and raw fetches need none */
	PLACE_OPTION,
};

struct expression {
	char *source;
	enum expression_place place;
	const struct term *root;
	GPtrArray *nodes;
	bool in_user_memory; /* it has `@user` */
	bool is_guessed; /* it has such as `(a) * b`, which is a cast if `a` is a type */
};

/* As yet without terms. */
struct expression *expression_new(const char *source, enum expression_place place);
void expression_free(struct expression *expression);
typedef struct expression expression;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(expression, expression_free)

char *expression_text_of(const struct expression *expression, const struct term *node);
/* Adds lines to the error that show `node` within the whole, unless it is the whole. */
void expression_point_at(const struct expression *expression, const struct term *node,
			 GError **error);
void expression_point_between(const struct expression *expression, size_t start, size_t end,
			      GError **error);
const char *expression_operator_text(enum operator_kind kind);
/* Of a binary one, from 1 for the loosest. 0 for a prefix. */
unsigned expression_precedence(enum operator_kind kind);
/* Without the parentheses around it. */
const struct term *expression_ungrouped(const struct term *node);
