/*
 * Runs instructions on value trees, to see what they move where. All is in terms of the registers
 * and the memory at the start:
 *
 *     push %rbp                 memory(sp - 8) = bp;  sp = sp - 8
 *     mov  %rsp,%rbp            bp = sp - 8
 *     mov  %edi,-0x14(%rbp)     memory(sp - 28) = the low half of di
 *
 * What is not known is a VALUE_INPUT of its own. Addresses with different bases are taken to
 * differ.
 */
#pragma once

#include "dwarf/binary/binary.h"
#include "dwarf/values/origin.h"

struct replay;

struct replay *replay_new(struct binary *binary);
struct replay *replay_copy(const struct replay *replay);
void replay_free(struct replay *replay);
typedef struct replay replay;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(replay, replay_free)

/* Runs the instruction at `address`, and a call as a whole. False if it cannot be decoded. */
bool replay_step(struct replay *replay, uint64_t address, struct insn *insn);
/* What a tree of the registers and the memory comes to now. */
struct value *replay_evaluate(const struct replay *replay, const struct value *tree);
/* The other way round: where the register's first value is now. Unavailable if it is nowhere. */
struct value *replay_recover(const struct replay *replay, unsigned number);
/*
 * Whether that byte of memory has been written. `origin` is then where the first write got it, and
 * borrows from `replay`.
 */
bool replay_first_write(const struct replay *replay, struct origin memory, struct origin *origin);
