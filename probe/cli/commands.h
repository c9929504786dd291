/* One function for each mode. Each returns the exit status, having set `error` if it failed. */
#pragma once

#include "probe/cli/options.h"
#include "probe/resolve/target.h"

#include <stdlib.h>

#define EXIT_USAGE 2

static inline int exit_status(bool succeeded)
{
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

int cmd_change(const struct options *options, struct targets *targets, GError **error);
int cmd_define(const struct options *options, struct targets *targets, GError **error);
int cmd_list(const struct options *options, struct targets *targets, GError **error);
int cmd_lines(const struct options *options, struct targets *targets, GError **error);
int cmd_variables(const struct options *options, struct targets *targets, GError **error);
int cmd_functions(const struct options *options, struct targets *targets, GError **error);
int cmd_trace(const struct options *options, struct targets *targets, GError **error);
int cmd_calls(const struct options *options, struct targets *targets, GError **error);
int cmd_print(const struct options *options, struct targets *targets, GError **error);
int cmd_profile(const struct options *options, struct targets *targets, GError **error);
int cmd_count(const struct options *options, struct targets *targets, GError **error);
int cmd_disasm(const struct options *options, struct targets *targets, GError **error);
int cmd_build_ids(const struct options *options, struct targets *targets, GError **error);
int cmd_refresh(const struct options *options, struct targets *targets, GError **error);
int cmd_import(const struct options *options, struct targets *targets, GError **error);
