/* Why a function was not found, and what the user may have meant. */
#pragma once

#include "dwarf/binary/binary.h"

/* Sets a FAILURE_NOT_FOUND error, and returns false. */
bool missing_function(struct binary *binary, const char *name, GError **error);
