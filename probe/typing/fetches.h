/* What a probe at one site can truly fetch, and the kernel's own syntax for that. */
#pragma once

#include "dwarf/sites/site.h"
#include "probe/plan/lower.h"

struct lowering fetches_lowering(const struct site *site);
/* Takes over `value`. It becomes unavailable if the site had to move past what changes it. */
struct value *fetches_guard(const struct site *site, struct value *value);
/* Why the kernel would read something else than `value` there, completing "it ..."; or NULL. */
const char *fetches_obstacle(const struct site *site, const struct value *value);
/* Raw syntax as the user wrote it, to what the kernel takes there. The error completes "it ...". */
char *fetches_translate(const struct site *site, const char *raw, GError **error);
/* Whether it reads the register that holds a result. */
bool fetches_has_result(const struct site *site, const char *raw);
