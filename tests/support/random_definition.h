/* Definitions for property tests, with x86-64's registers. */
#pragma once

#include "tracefs/definition.h"

/* One of any kind that definition_check() accepts. */
struct event_def *random_definition(GRand *random);
/* Adds an argument whose parts are each well formed, but which may be refused as a whole. */
const struct event_arg *random_definition_add_arg(GRand *random, struct event_def *def);
