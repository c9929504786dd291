/* Debug files and sources from the debuginfod servers in DEBUGINFOD_URLS. */
#pragma once

#include "dwarf/base/failure.h"

bool download_is_configured(void);
/* Both return the path of the file in debuginfod's own cache. */
char *download_debug_file(const char *build_id, GError **error);
char *download_source(const char *build_id, const char *path, GError **error);
