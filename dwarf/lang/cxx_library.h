/* The types of C++'s standard library, as libstdc++ and libc++ lay them out. For C++'s table. */
#pragma once

#include "dwarf/lang/language.h"

bool cxx_library_sequence(const struct machine *machine, const struct value *object,
			  struct sequence *sequence);
struct value *cxx_library_dereference(const struct machine *machine, const struct value *object);
struct pretty *cxx_library_prettify(const struct machine *machine, const struct value *object,
				    unsigned depth);
