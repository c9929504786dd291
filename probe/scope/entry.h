/*
 * Holding a new command at its program's entry point, when its libraries are loaded and its
 * pointers relocated, but none of its own code has run. This takes ptrace(2) until then. Nothing in
 * the process is changed, so it simply runs on if probe is killed.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Before it calls exec. */
bool entry_seize(int pid, GError **error);
/* Lets it run to there. Sets `*has_ended` if it never gets there, and leaves it to be waited for.
 */
bool entry_await(int pid, bool *has_ended, GError **error);
void entry_release(int pid);
