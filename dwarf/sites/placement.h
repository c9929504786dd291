/* Making sure that a site is an instruction which the kernel will really probe. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

#define PLACEMENT_WIDE_NOP                                                                         \
	"is a five-byte nop, where a probe can corrupt or crash the program on Linux 6.18 to 7.2"

/* Why no probe can sit on this instruction, completing "it ...". Or NULL. */
const char *placement_obstacle(struct binary *binary, const struct insn *insn);
/* Checks the site, and moves it to an equivalent place if it must. SITE_OFFSET moves only past a
 * nop. */
bool placement_settle(struct site *site, GError **error);
/* For a site in no known function: checks what the bytes there show, and moves nothing. */
bool placement_check_bytes(struct site *site, GError **error);
/* Moves the probe onto an instruction next to where it is, on the only way between the two. */
void placement_step_back(struct site *site, const struct insn *previous);
/* Whether the instructions that the site has moved over may change `value`. */
bool placement_disturbs(const struct site *site, const struct value *value);
