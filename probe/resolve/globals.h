/* An expression over global variables, at no place in the code: that of --print or --watch. */
#pragma once

#include "dwarf/sites/site.h"
#include "probe/resolve/target.h"
#include "probe/typing/field.h"

struct global {
	struct target *target;
	int pid; /* whose it is; 0 for the kernel's, and for that of a command */
	struct site site; /* for typing */
	struct plan_site place; /* by which read_kernel_address() goes */
	struct field *field;
	char *given_name; /* NAME of NAME=EXPR, or NULL */
};

/* Appends one for each process of the query, or else just one. */
bool globals_resolve(struct targets *targets, const struct request *request, GPtrArray *globals,
		     GError **error);
GPtrArray *globals_array(void);
void globals_free(struct global *global);

/* How far the process has moved its file. */
bool globals_find_bias(struct targets *targets, const struct global *global, int pid,
		       uint64_t *bias, GError **error);
