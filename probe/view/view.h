/* A view turns the hits of a trace into output. It reads nothing but hits. */
#pragma once

#include "probe/hit/hit.h"

enum syntax {
	SYNTAX_TEXT,
	SYNTAX_JSON,
	SYNTAX_PERFETTO,
	SYNTAX_FOLDED,
};

/* Each view puts one of these at the start of a struct of its own. */
struct view {
	enum syntax syntax;
	bool is_pretty; /* its text has the source lines of stacks */
	GString *out; /* for whole lines. It is set before any operation is called */
	/* It may change the hit. Returns whether it has shown something, which counts against
	 * --max-hits. */
	bool (*take)(struct view *view, struct hit *hit);
	/* These may be NULL. The first is for a view that reports losses in its own output. */
	void (*lose)(struct view *view, uint64_t hits);
	/* A trace without intervals is one, whose `time` is 0. `doubt` is that of tracer_doubt().
	 */
	void (*end_interval)(struct view *view, uint64_t time, const char *doubt);
	void (*finish)(struct view *view);
	void (*clear)(struct view *view);
};

static inline void view_free(struct view *view)
{
	if (view->clear)
		view->clear(view);
	g_free(view);
}

typedef struct view view;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(view, view_free)
