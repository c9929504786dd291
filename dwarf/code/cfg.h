/* A function's instructions, and the ways that control can take between them. */
#pragma once

#include "dwarf/code/decode.h"

struct code;

struct edge {
	guint from, to;
};

struct edges {
	const guint *to; /* positions of instructions */
	guint count;
};

/* Takes over `insns`, from decode_ranges(). */
struct code *code_new(struct binary *binary, GArray *insns);
void code_free(struct code *code);

guint code_count(const struct code *code);
const struct insn *code_insn(const struct code *code, guint position);
/* The position of the instruction that starts at `address`, or -1. */
int code_find(const struct code *code, uint64_t address);
/* The position of the last instruction that starts at or before `address`, or -1. */
int code_before(const struct code *code, uint64_t address);

struct edges code_successors(const struct code *code, guint position);
/* Padding that nothing leads to is nobody's predecessor. */
struct edges code_predecessors(const struct code *code, guint position);
/* Whether control reaches `position` from the instruction before it, and from nowhere else. */
bool code_only_falls_into(const struct code *code, guint position);
/* Whether this jump or branch goes to another function. */
bool code_leaves(const struct code *code, guint position);

enum visit {
	VISIT_GO_ON,
	VISIT_TURN_BACK, /* leave this path */
	VISIT_FINISH, /* end the whole walk */
};

enum direction {
	FORWARD,
	BACKWARD,
};

/*
 * Visits, once each, what can be reached from `start`: that itself only by way of a cycle. `from`
 * is the neighbour that led to `position`. True when a visit finished the walk.
 */
typedef enum visit (*code_visitor)(guint position, guint from, void *data);
bool code_walk(struct code *code, guint start, enum direction direction, code_visitor visit,
	       void *data);
