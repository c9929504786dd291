/*
 * Reading a program's page that is not resident. A uprobe's program may wait for that, but not
 * where the program serves the page itself: see install/pager.h. So a load calls this function:
 *
 *     long load(u64 *to, u64 size, u64 from)
 *         if (!bpf_probe_read_user(to, size, from)) return 0;         it never waits
 *         bpf_find_vma(current, from, copy_pager, &pager, 0);         and the same for its last
 * byte return pager ? -1 : bpf_copy_from_user(to, size, from);
 *
 * It is a global function, which the verifier checks once and not at each call.
 */
#pragma once

#include "probe/bpf/record.h"

/* Of the 512 bytes of a program's stack, what the function and its callback take. */
#define PAGING_STACK 64

/* Whether no read by the programs can wait for a userfaultfd. */
bool paging_is_safe(const struct environment *environment);
/* Whether that takes the function. */
bool paging_needs_function(const struct environment *environment);
/* Appends it, and its callback, at `code->function`. `pager_offset` is the environment's. */
void paging_emit_function(struct assembler *code, int pager_offset);
