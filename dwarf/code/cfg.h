/* A function's instructions, and the ways that control can take between them. */
#pragma once

#include "dwarf/code/decode.h"

struct cfg;

struct edges {
	const guint *to; /* positions of instructions */
	guint count;
};

/* Takes over `insns`, from decode_ranges(). */
struct cfg *cfg_new(struct binary *binary, GArray *insns);
void cfg_free(struct cfg *code);

guint cfg_count(const struct cfg *code);
const struct insn *cfg_insn(const struct cfg *code, guint position);
/* The position of the instruction that starts at `address`, or -1. */
int cfg_find(const struct cfg *code, uint64_t address);
/* The position of the last instruction that starts at or before `address`, or -1. */
int cfg_before(const struct cfg *code, uint64_t address);

struct edges cfg_successors(const struct cfg *code, guint position);
/* Padding that nothing leads to is nobody's predecessor. */
struct edges cfg_predecessors(const struct cfg *code, guint position);
/* Whether control reaches `position` from the instruction before it, and from nowhere else. */
bool cfg_only_falls_into(const struct cfg *code, guint position);
/* Whether this jump or branch goes to another function. */
bool cfg_leaves(const struct cfg *code, guint position);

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
typedef enum visit (*cfg_visitor)(guint position, guint from, void *data);
bool cfg_walk(struct cfg *code, guint start, enum direction direction, cfg_visitor visit,
	      void *data);
