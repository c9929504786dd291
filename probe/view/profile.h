/*
 * --profile: the time of a function's calls, by its lines and by the stacks below it. It takes
 * three kinds of hit, which `tree` ties together:
 *
 *     one without a duration     a sample: a timer has found the thread on a CPU
 *     one with a duration        a wait: the thread was off its CPU, or the goroutine parked
 *     a tree                     the call is over, so those count now, unless it is left out
 */
#pragma once

#include "probe/view/profile_print.h"

/* A wait's field with the kernel's state of the thread. */
#define PROFILE_STATE "state"

/* What it points to must outlive the view. */
struct view *profile_new(enum syntax syntax, const struct profile_setting *setting);
