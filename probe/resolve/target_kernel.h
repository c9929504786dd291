/* The kernel and its modules as targets: from their debug files, or else from kallsyms and BTF. */
#pragma once

#include "probe/resolve/targets.h"

/* `module` is a name or a path, or NULL for the kernel itself. */
struct target *target_kernel_open(struct targets *targets, const char *module, GError **error);
/* As target_try(). */
bool target_kernel_try(struct targets *targets, const char *module, const char *function,
		       target_attempt attempt, void *data, GError **error);
