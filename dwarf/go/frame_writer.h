/* Writes .debug_frame, from the sizes of Go's frames. */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/go/pclntab.h"

/* The entry that all others refer to, which opens the section. */
void frame_writer_begin(GString *section, const struct machine *machine);
/* `sizes` is the function's PCLNTAB_FRAME_SIZES. */
void frame_writer_add(GString *section, const struct machine *machine,
		      const struct pclntab_function *function, const GArray *sizes);
