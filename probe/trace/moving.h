/* Moves the probes of a trace's sites to cheaper places: see dwarf/vars/shortcuts.h. */
#pragma once

#include "dwarf/vars/shortcuts.h"
#include "probe/bpf/record.h"
#include "probe/capture/capture.h"

/* Gives those of `own`, which programs serve, their `shortcuts`. `all` are the whole trace's. */
void moving_plan(const GPtrArray *all, const GPtrArray *own, const struct environment *environment);
/* The capture's reader, as a probe there has to use it. The two share their reads. */
struct reader moving_reader(const struct capture *capture, const struct shortcut *shortcut);
