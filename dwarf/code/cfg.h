/* The control-flow graph: a function's instructions, and the ways that control can take between
 * them. */
#pragma once

#include "dwarf/code/decode.h"
#include "dwarf/code/digraph.h"

struct cfg;

/* Takes over `insns`, from decode_ranges(). */
struct cfg *cfg_new(struct binary *binary, GArray *insns);
/* The same for instructions of no binary, whose edges are given as an array of struct edge. */
struct cfg *cfg_new_with_edges(GArray *insns, const GArray *edges);
void cfg_free(struct cfg *cfg);

guint cfg_count(const struct cfg *cfg);
const struct insn *cfg_insn(const struct cfg *cfg, guint position);
/* The position of the instruction that starts at `address`, or -1. */
int cfg_find(const struct cfg *cfg, uint64_t address);
/* The position of the last instruction that starts at or before `address`, or -1. */
int cfg_before(const struct cfg *cfg, uint64_t address);

const struct digraph *cfg_edges(const struct cfg *cfg);
struct edges cfg_successors(const struct cfg *cfg, guint position);
/* Padding that nothing leads to is nobody's predecessor. */
struct edges cfg_predecessors(const struct cfg *cfg, guint position);
/* Whether control reaches `position` from the instruction before it, and from nowhere else. */
bool cfg_only_falls_into(const struct cfg *cfg, guint position);
/* The address of the first label or branch from `position` on, or of an instruction far ahead. */
uint64_t cfg_straight_end(const struct cfg *cfg, guint position);
/* Whether this jump or branch goes to another function. */
bool cfg_leaves(const struct cfg *cfg, guint position);

/* See digraph_walk(). The nodes are positions of instructions. */
bool cfg_walk(struct cfg *cfg, guint start, enum direction direction, digraph_visitor visit,
	      void *data);
