/* Where a variable's DIE says that it is, at one site. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

bool location_is_list(Dwarf_Attribute *attribute);
/* Whether the DIE gives one place for the variable's whole life, not a list of them. */
bool location_is_fixed(Dwarf_Die *variable);
/* The expression in a location attribute that applies at the site. `owner`, its DIE, may be NULL.
 */
bool location_expression_at(const struct site *site, Dwarf_Attribute *attribute, Dwarf_Die *owner,
			    Dwarf_Op **ops, size_t *count);

struct location_entry {
	struct range range;
	int reg; /* the register that holds all of the variable there, or -1 */
};

/* Of struct location_entry: those of the variable's location list. NULL if it has none. */
GArray *location_entries(const struct site *site, Dwarf_Die *variable);
/* The same, of struct range. */
GArray *location_ranges(const struct site *site, Dwarf_Die *variable);
#define LOCATION_PER_CPU "is a per-CPU variable, and the kernel cannot fetch this CPU's copy"
#define LOCATION_FREED                                                                             \
	"is init data, which is freed once the kernel has booted or its module loaded"
/* Whether `address` is in the pattern from which a kernel makes each CPU's variables. */
bool location_is_per_cpu(struct binary *binary, uint64_t address);
/* Where the static variable that was linked at `address` is when the binary runs. */
struct value *location_static_address(struct binary *binary, uint64_t address);
/* Whether it is `__initdata` of a kernel or a module, which only their init text can still read. */
bool location_is_freed(const struct site *site, uint64_t address);
/* Its address as above, or unavailable if it has been freed when `site` is reached. */
struct value *location_static_at(const struct site *site, uint64_t address);
/* Whether that one place is a fixed address. */
bool location_is_static(Dwarf_Die *variable);
/* The register that the operation names as a place, or -1. */
int location_register_of(const Dwarf_Op *op);
