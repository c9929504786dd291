/* Describing a probe that someone else added, from nothing but the kernel's line. */
#pragma once

#include "probe/resolve/target.h"

/* Fills in the binary's identity and the sites' descriptions, as far as they are certain. */
void foreign_describe(struct targets *targets, struct plan_event *event);
