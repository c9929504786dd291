/* Ties --where to the fields of a site, and to what every hit has: common_pid, comm and cpu. */
#pragma once

#include "probe/spec/where.h"
#include "probe/trace/decoder.h"

/* The argument that holds the name of the task. */
#define CONDITION_COMM_ARG "task"

bool condition_is_builtin(const char *field);
/* Refuses a comparison that could never be true of such a field. */
bool condition_check(const struct comparison *comparison, const struct decoder *field,
		     GError **error);
/* `fields` is of struct decoder, and their arguments are those of `def`. May return NULL. */
char *condition_for_kernel(const struct where *where, const GPtrArray *fields,
			   const struct event_def *def);
/* `fields` is of struct hit_value. */
bool condition_holds(const struct where *where, const GArray *fields, const struct record *record,
		     const char *comm);
