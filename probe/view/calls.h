/* --calls: which trees are shown, and how. */
#pragma once

#include "probe/view/view.h"

struct calls_options {
	enum syntax syntax;
	bool only_errors, merges;
};

struct view *calls_new(const struct calls_options *options);
