/*
 * Parameters that are gone, at a return or late in a function. A trace has a second probe at the
 * entry, which keeps them until then: see VALUE_AT_ENTRY.
 */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

/* Takes over `found`, what the site itself has of the variable, and gives it or a better one. */
struct value *passed_instead(const struct site *site, const char *name, struct value *found);
/*
 * Whether it is, or is part of, a parameter that was kept from the entry, and has memory of its own
 * behind it, as a std::string or a Vec has.
 */
bool passed_owns_memory(const struct site *site, const struct value *object);
/* The nanoseconds since the entry. */
struct value *passed_duration(const struct site *site);
/* Those of them that the thread has spent on a CPU. */
struct value *passed_cpu_time(const struct site *site);
/* Why the site cannot look back to its entry, as an unavailable value; or NULL. */
struct value *passed_obstacle(const struct site *site);
