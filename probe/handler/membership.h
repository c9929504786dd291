/* Whether the task of a hit is one that is traced. */
#pragma once

#include "probe/bpf/record.h"

/* Goes to `outside` unless the process is in scope: see enum membership. */
void membership_emit_check(struct assembler *code, const struct environment *environment,
			   label outside);
/* Goes to `own` if the process is probe itself. */
void membership_emit_own(struct assembler *code, const struct environment *environment, label own);
/* Goes to `unknown` for a task whose cgroup is nested too deeply to tell. It clears R8. */
void membership_emit_cgroup(struct assembler *code, const struct environment *environment,
			    label outside, label unknown);
/*
 * A whole program for sched_process_fork, whose record has the child's pid at `offset`: a child is
 * in scope if its parent is.
 */
void membership_emit_fork(struct assembler *code, const struct environment *environment,
			  unsigned offset);
