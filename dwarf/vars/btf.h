/* Parameters and results of kernel functions from BTF, for a kernel without its debug package. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/type.h"

/* Of struct variable. */
GPtrArray *btf_parameters(const struct site *site, GError **error);
/* NULL when BTF does not certainly describe the site's function. */
struct type *btf_result(const struct site *site);
