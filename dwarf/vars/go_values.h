/* What Go's calling convention keeps in known places: the results of a call, and its goroutine. */
#pragma once

#include "dwarf/vars/variable.h"

/* Whether it is known to take arguments, results and its goroutine in registers. */
bool go_values_follows_convention(struct function *function);
/* Of struct variable: the results at a return, in order. Unnamed ones are `r0`, `r1` and so on. */
GPtrArray *go_values_results(const struct site *site, GError **error);
/* The result of this name. NULL unless the site is a return that has it. */
struct value *go_values_result(const struct site *site, const char *name);
/* Typed, and possibly unavailable. */
struct value *go_values_goid(const struct site *site);
