/* What --where, --by and --hist can name: a field, a member of one, or what every hit has. */
#pragma once

#include "probe/trace/capture.h"

/* An enum builtin, or 0. */
int named_builtin(const char *field);
struct decoder named_builtin_decoder(int builtin);

struct named_hit {
	const GArray *fields; /* of struct hit_value */
	const struct record *record;
	struct hit_value builtin; /* zeroed at first */
};

/* `context` is a struct named_hit. NULL if it has no such value, which is valid until the next
 * call. */
const struct hit_value *named_find(const char *path, void *context);
void named_clear(struct named_hit *hit);
typedef struct named_hit named_hit;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(named_hit, named_clear)

/* Says what there is instead. `captures` is of struct capture. Returns false. */
bool named_refuse(const GPtrArray *captures, const char *option, const char *name,
		  bool takes_builtins, GError **error);
