/* A finished profile as text, JSON or folded stacks. */
#pragma once

#include "probe/view/view.h"

struct profile_source_line {
	const char *file, *text;
	unsigned number, shown_number; /* in the file, and as -L has it */
};

struct profile_setting {
	const char *function;
	uint64_t period; /* of the timer */
	bool takes_turns; /* as goroutines do, so that a thread may run others unseen */
	const GArray *source; /* of struct profile_source_line; may be empty */
	uint64_t top; /* how many stacks; 0 for the default */
};

/* The time at one line of the function, with one stack below that. */
struct profile_spot {
	const char *file; /* NULL where the line is not known */
	unsigned line;
	struct stack stack; /* which ends in the function */
	uint64_t samples, waits, blocked;
};

/* What threads have done in the midst of calls, on other stacks, as those of fibers are. */
struct profile_elsewhere {
	uint64_t samples, blocked;
};

struct profile_sum {
	uint64_t calls, unfinished; /* the second are among the first */
	uint64_t duration, lost;
	struct profile_elsewhere elsewhere;
	struct exactness exactness;
	GPtrArray *spots;
};

void profile_print(const struct view *view, const struct profile_setting *setting,
		   const struct profile_sum *sum);
