/* A function's stack frame: where it is at a site, and whether it has been set up yet. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

struct value *frame_cfa(const struct site *site);
/* The frame base, where DW_AT_frame_base names the register `reg`. */
struct value *frame_base_in(const struct site *site, uint64_t reg);

/* Where the function's body begins, or 0 when the line table does not say. */
uint64_t frame_prologue_end(struct function *function);
/* Moves a site at the entry of unoptimised code to there. False if it stays. */
bool frame_skip_prologue(struct site *site);

/* NULL in any other language than Go. */
struct value *frame_goroutine(const struct site *site);
struct value *frame_stack_end(const struct site *site, bool is_upper);

/* These two are for a site that has an `entry`. Two probes at one address fire in no set order. */
bool frame_is_at_entry(const struct site *site);
/* Takes over `earlier`, a number of `size` bytes at the entry, and gives it as `site` can have it.
 */
struct value *frame_keep(const struct site *site, struct value *earlier, uint64_t size);
