/*
 * The stack of a hit. The kernel follows frame pointers, whether or not the code keeps them, so a
 * user frame is shown only as far as the unwind tables say that the chain is a true one.
 */
#pragma once

#include "dwarf/values/value.h"
#include "probe/trace/codemap.h"

#include <json.h>

struct frame {
	uint64_t address;
	char *function; /* NULL when it is not known */
	uint64_t offset; /* from the function, or without one in the file */
	char *binary; /* NULL when it is not known */
};

struct stack {
	GArray *frames; /* of struct frame, the innermost first */
	bool is_cut;
};

/* A user stack as the kernel recorded it. */
struct user_trace {
	int pid;
	const uint64_t *addresses;
	size_t count;
	/* Of a uprobe that is not a return probe, where its binary could be read. */
	const struct code_place *site;
	uint64_t caller; /* what stack_caller() stands for, or 0 */
};

/*
 * Where the return address is at a site whose function has no frame on the chain, as at its entry.
 * There the kernel would skip the caller. NULL at other sites.
 */
struct value *stack_caller(struct binary *binary, uint64_t address);

void stack_init(struct stack *stack);
void stack_clear(struct stack *stack);
void stack_add_kernel(struct stack *stack, const uint64_t *addresses, size_t count);
void stack_add_user(struct stack *stack, struct codemap *map, const struct user_trace *trace);

/* A line for each frame. */
void stack_print(GString *out, const struct stack *stack);
void stack_add_json(json_object *hit, const struct stack *stack);
