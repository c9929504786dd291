/* What -l and -d do with --cache. */
#pragma once

#include "probe/cli/options.h"
#include "probe/spec/filter.h"

bool cmd_cache_list(const struct options *options, const struct filter *filter, GError **error);
bool cmd_cache_delete(const struct options *options, GError **error);
