/*
 * Holding a new command at its program's entry point, when its libraries are loaded and its
 * pointers relocated, but none of its own code has run. ptrace(2) shows where that is, at the exec,
 * and a hardware breakpoint there sends SIGSTOP. A tracer could not hold it there: on aarch64,
 * detaching cancels the kernel's step past the breakpoint, and the thread's watchpoints then stay
 * off after their first hit.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In the command, before it calls exec, so that it runs on if probe is killed. */
void entry_prepare(void);
/* Before that. */
bool entry_seize(int pid, GError **error);
/* Lets it run to there. Sets `*has_ended` if it never does, and leaves it to be waited for. */
bool entry_await(int pid, bool *has_ended, GError **error);
void entry_release(int pid);
