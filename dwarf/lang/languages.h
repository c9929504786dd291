/* The languages that probe knows. */
#pragma once

#include "dwarf/lang/language.h"

/* By DW_AT_language. Never NULL. */
const struct language *languages_find(int dwarf_code);
