/*
 * Text relocations: code that the dynamic linker fills in, as in a library built without -fPIC.
 * A uprobe runs a copy of its instruction that is taken from the file, and so is not filled in.
 */
#pragma once

#include "dwarf/binary/binary.h"

/* Whether one starts within these bytes. */
bool textrel_patches(struct binary *binary, uint64_t address, size_t size);
