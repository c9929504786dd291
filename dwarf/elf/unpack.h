/* Whole files that come compressed: kernel modules, and MiniDebugInfo. */
#pragma once

#include "dwarf/base/bytes.h"
#include "dwarf/base/failure.h"

/* Whether `bytes` start as an xz, zstd or gzip file does. */
bool unpack_is_packed(struct bytes bytes);
/* A file in memory with the contents, within the limits of inflate.h. Returns -1 on failure. */
int unpack_to_file(struct bytes packed, const char *name, GError **error);
