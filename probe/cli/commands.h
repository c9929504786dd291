/* One function for each mode. Each returns the exit status, having set `error` if it failed. */
#pragma once

#include "probe/resolve/target.h"

#include <stdlib.h>

#define EXIT_USAGE 2

static inline int exit_status(bool succeeded)
{
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int cmd_change(struct targets *targets, GError **error);
int cmd_define(struct targets *targets, GError **error);
int cmd_list(struct targets *targets, GError **error);
int cmd_lines(struct targets *targets, GError **error);
int cmd_variables(struct targets *targets, GError **error);
int cmd_functions(struct targets *targets, GError **error);
int cmd_trace(struct targets *targets, GError **error);
int cmd_count(struct targets *targets, GError **error);
int cmd_disasm(struct targets *targets, GError **error);
int cmd_build_ids(struct targets *targets, GError **error);
int cmd_refresh(struct targets *targets, GError **error);
int cmd_import(struct targets *targets, GError **error);
