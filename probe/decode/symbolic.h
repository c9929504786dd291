/* The names of addresses, for `:symbol`: `handler`, `table+16`. Each is NULL where there is none.
 */
#pragma once

#include "probe/decode/codemap.h"

/* kallsyms has no sizes, so this names only the start of a symbol. */
const char *symbolic_in_kernel(uint64_t address);
/* `address` is as it was linked. */
char *symbolic_in_file(struct binary *binary, uint64_t address);
/* Only code, in any file that the process has mapped. */
char *symbolic_in_process(struct codemap *map, int pid, uint64_t address);
