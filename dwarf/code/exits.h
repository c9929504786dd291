/* The ways by which control leaves a function: its returns, and its jumps to other code. */
#pragma once

#include "dwarf/code/function.h"

enum exit_kind {
	EXIT_RETURN,
	/* A jump that always leaves, with the stack as it was at the entry. */
	EXIT_TAIL_CALL,
	/*
	 * The same, for a jump that need not leave: see exits_condition(). That is `jne g`, or an
	 * indirect jump that could as well be a `switch`.
	 */
	EXIT_CONDITIONAL,
	/* Assembly that jumps with its frame standing, or runs on into the next function. */
	EXIT_OTHER,
};

struct exit {
	enum exit_kind kind;
	struct function *function;
	const struct insn *insn;
	uint64_t target; /* 0 unless it is known, and in this binary */
};

/*
 * Of struct exit. NULL where they cannot all be found. They include those of its cold parts, even
 * where no symbol says that these are its.
 */
GArray *exits_of(struct function *function);
/* For EXIT_CONDITIONAL: not 0 when it is about to leave. NULL where no probe can tell. */
struct value *exits_condition(const struct exit *exit);

/* All that runs in the place of a function, once it has left by a jump. */
struct continuation {
	GArray *returns; /* of struct exit: those of the other functions */
	GPtrArray *functions; /* those others */
	/* The first jump on the way that leads to unknown code. Its `insn` is NULL if none does. */
	struct exit lost_at;
	bool rejoins; /* some of it jumps back into the middle of the function */
	bool reenters; /* or to its entry, which is a new call */
};

void exits_follow(const struct exit *exit, struct continuation *continuation);
/* Whether it leads to no other function's return, as a jump to abort() or to a cold part does. */
bool exits_ends_no_call(const struct continuation *continuation);
/* The same of a jump. */
bool exits_never_returns(const struct exit *jump);
void exits_clear_continuation(struct continuation *continuation);
typedef struct continuation continuation;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(continuation, exits_clear_continuation)
