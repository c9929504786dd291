/* One instance of a source function: out of line, a clone or a part of it, or an inlined copy. */
#pragma once

#include "dwarf/code/function.h"

struct function_instance {
	struct function *function; /* whose code holds it */
	struct scope *scope; /* NULL without DWARF */
	char *name; /* readable, without parameters */
	char *folded_with; /* another function that has the same entry, or NULL */
	bool continues; /* only goes on with a call that another copy has begun */
	bool is_found_by_address; /* as a callee is, so whichever function is there is meant */
	bool is_poll; /* of a Rust async fn: see async.h */
	bool is_ifunc_choice; /* found as one of the implementations of an IFUNC */
	/* Why the inlined copies that the function has are left out, as a clause; or NULL. */
	const char *lacks_inlined_copies;
};

bool function_instance_is_inlined(const struct function_instance *instance);
/* The readable name of a function or of an inlined copy. NULL when it has none. */
char *function_instance_name(struct function *function, struct scope *scope);
/* The same from a DIE alone. */
char *function_instance_described_name(struct binary *binary, Dwarf_Die *die, bool with_parameters);
/* Appends `(int, char*)`. */
void function_instance_append_parameters(struct binary *binary, GString *name, Dwarf_Die *die);
/* Whether it takes up a coroutine that was called earlier. */
bool function_instance_resumes(struct function *function, struct scope *scope);
/* Whether its name or its DIE shows that it only goes on with a call that another has begun. */
bool function_instance_continues(struct function *function, struct scope *scope);
