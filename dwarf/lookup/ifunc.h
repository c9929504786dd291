/* The functions that an IFUNC's resolver chooses between. */
#pragma once

#include "dwarf/code/function.h"

/* Of struct function. Fails, naming the candidates, unless these are certainly all of them. */
GPtrArray *ifunc_implementations(struct function *resolver, const char *name, GError **error);
