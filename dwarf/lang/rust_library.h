/* The types of Rust's standard library. For Rust's table. */
#pragma once

#include "dwarf/lang/language.h"

bool rust_library_sequence(const struct machine *machine, const struct value *object,
			   struct sequence *sequence);
struct value *rust_library_dereference(const struct machine *machine, const struct value *object);
/* NULL for any other struct. */
struct pretty *rust_library_prettify(const struct machine *machine, const struct value *object,
				     unsigned depth);
