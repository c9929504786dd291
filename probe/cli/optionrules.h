/* Which options go with which modes, and with each other. */
#pragma once

#include "probe/cli/options.h"

bool optionrules_check(const struct options *options, GError **error);
