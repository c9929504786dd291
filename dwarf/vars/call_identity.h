/*
 * What tells a call from others, and is the same at each of its sites. Its position on the stack
 * does for most. But coroutines that take turns on one stack by copying it, as greenlet's do, have
 * calls under way at one position. Those differ in their return address, or in what their callers
 * keep in the registers that a call preserves.
 */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/*
 * The CFA as the probe fires. Go moves stacks, so there it counts from the stack's upper end, and
 * goes with the goroutine. It is lower for a callee either way.
 */
struct value *call_identity_position(const struct site *site);
/* As it was at the entry, and as the process has it. */
struct value *call_identity_return_address(const struct site *site);
struct value *call_identity_register(const struct site *site, unsigned reg);
/* A hash of the preserved registers as they were at the entry. NULL where there are none. */
struct value *call_identity_registers(const struct site *site);
