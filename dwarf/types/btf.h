/* The types of kernel functions from BTF, for a kernel without its debug package. */
#pragma once

#include "dwarf/code/function.h"
#include "dwarf/values/type.h"

struct prototype {
	struct type *result;
	GPtrArray *names, *types; /* of the parameters */
};

/* Fails unless BTF certainly describes the function. `alias`, another name for it, may be NULL. */
bool btf_prototype(const struct function *function, const char *alias, struct prototype *prototype,
		   GError **error);
/* `keyword` is `struct`, `union`, `enum` or NULL. NULL when there is no such type. */
struct type *btf_type_named(struct binary *binary, const char *keyword, const char *name);
/* The one that has this enumerator. Likewise. */
struct type *btf_enumeration_with(struct binary *binary, const char *name);
void btf_clear_prototype(struct prototype *prototype);
typedef struct prototype prototype;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(prototype, btf_clear_prototype)
