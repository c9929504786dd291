/* The cache's folder: where it is, whether to trust it, and keeping it within its bound. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define CACHEDIR_DEFAULT_MIB 4096
/* The folder may be shared with other things, so only files named like this are ever removed. */
#define CACHEDIR_SUFFIX ".probe-cache"
#define CACHEDIR_DRAFT_SUFFIX ".draft" CACHEDIR_SUFFIX

/* Makes the folder if need be. Returns -1 when there is none to use. */
int cachedir_open(void);
/* True when the current user owns it, and nobody else can write it. */
bool cachedir_is_private(const struct stat *status);
/* Evicts the least recently used entries. False when a file of this size must not be written. */
bool cachedir_make_room(int folder, uint64_t size);
