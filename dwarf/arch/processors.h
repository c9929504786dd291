/* The processors that probe knows. */
#pragma once

#include "dwarf/arch/machine.h"

#include <gelf.h>

/* Both fail for any other. `path` is for the message. */
const struct machine *processors_of_file(const GElf_Ehdr *header, const char *path, GError **error);
/* By the name that uname(2) gives. */
const struct machine *processors_of_kernel(const char *uts_machine, GError **error);
