/* Temporary folders, and the tools that tests run to fill them. */
#pragma once

#include <glib.h>

/* The path of a new folder. As a g_autoptr, it is removed with all that it holds. */
typedef char scratch;
scratch *scratch_new(void);
void scratch_remove(scratch *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scratch, scratch_remove)

/* Runs a command, which must succeed. */
void scratch_run(const char *program, ...) G_GNUC_NULL_TERMINATED;
