/* One hit as the kernel hands it over, by whichever buffer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STACK_WINDOWS 4

/* A copy of a part of the program's stack. */
struct stack_window {
	const uint8_t *memory;
	size_t size;
	uint64_t start; /* the address of `memory`; 0 if that is the stack pointer */
};

/* One frame of a program's stack, as the kernel has found it. */
struct stack_step {
	uint64_t address, stack_pointer;
};

/* What it takes to unwind the stack of a hit afterwards. */
struct stack_sample {
	const uint64_t *kernel; /* return addresses, the innermost first */
	size_t kernel_count;
	const uint64_t *registers; /* of user space; NULL for a kernel thread */
	bool may_have_user; /* frames, although there are no registers to find them by */
	const char *register_order; /* their names, between spaces */
	struct stack_window windows[STACK_WINDOWS]; /* the first has its top */
	const uint64_t *go_marks; /* see go_stacks.h; may be NULL */
	uint64_t probed; /* the address of the probe in its file; 0 if the buffer does not say */
	/* These are for probe/handler/stack_walk.h. A stack that has been walked has no windows. */
	const struct stack_step *steps; /* NULL unless it has */
	size_t step_count;
	uint64_t digest; /* of all its frames, then */
	uint64_t space; /* stands for the process's mappings; 0 where no stack can be walked */
};

struct record {
	uint64_t time; /* in nanoseconds, on the monotonic clock */
	int cpu;
	int type; /* the id of its event */
	int pid, tgid; /* of the thread and its process, in the first PID namespace; 0 if unknown */
	int thread,
		process; /* the same in probe's, as users know them; 0 if unknown or outside it */
	bool counts_losses;
	uint32_t losses; /* then, how many records had been lost before it */
	uint64_t ticket; /* see probe/plan/ticket.h */
	const char *comm; /* NULL if the buffer does not say */
	const uint8_t *data;
	size_t size;
	struct stack_sample stack;
};

/* How the data of every trace event starts. */
struct common_fields {
	uint16_t type;
	uint8_t flags, preempt_count;
	int32_t pid;
};
