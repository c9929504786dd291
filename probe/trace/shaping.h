/* Gives each field of each site of --trace its shape, and keeps count of those that can have none.
 */
#pragma once

#include "probe/trace/decoder.h"

struct shaping;

struct shaping *shaping_new(void);
void shaping_free(struct shaping *shaping);
typedef struct shaping shaping;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(shaping, shaping_free)

/* Of struct decoder, for the fields of `leaves->site`. */
GPtrArray *shaping_fields(struct shaping *shaping, struct leaves *leaves, const char *spec);
/* Fails for a field that the user named and no site can show. Warns of the other gaps. */
bool shaping_judge(const struct shaping *shaping, struct plan *plan, GError **error);
