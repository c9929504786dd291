/* What a symbol's name says: the function as people write it, and which part of it this is. */
#pragma once

#include <stdbool.h>

enum symbol_role {
	ROLE_FUNCTION,
	ROLE_CLONE, /* .constprop, .isra: the function, with other arguments than its source has */
	ROLE_PART, /* .part: continues a call that has already entered the function */
	ROLE_RESUMED, /* .actor, .resume, .destroy: takes up a C++ coroutine where it was suspended
		       */
	ROLE_COLD, /* .cold, and .__part from -fbasic-block-sections: the middle of the function */
	ROLE_STUB, /* a thunk, wrapper or padding that leads to the function */
};

/* `symbol` without the suffixes that compilers add. `role` may be NULL. */
char *demangle_stem(const char *symbol, enum symbol_role *role);
enum symbol_role demangle_role(const char *symbol);

bool demangle_is_mangled(const char *symbol);
/* A C++ or Rust symbol as source text; any other unchanged. */
char *demangle_name(const char *symbol, bool with_parameters);

/*
 * Where a constructor or destructor stands among its variants, counted from 1; 0 for any other
 * symbol. A variant may hand its call on to one of a higher rank.
 */
unsigned demangle_variant_rank(const char *symbol);
/* The symbol of the method that this thunk adjusts `this` for, or NULL if it is no such thunk. */
char *demangle_thunk_target(const char *symbol);
