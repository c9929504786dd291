/*
 * What differs between source languages, as one table for each. To add a language, write a file
 * like go.c, and list its table in languages.c. Any that is not listed is taken for C.
 */
#pragma once

#include "dwarf/lang/access.h"
#include "dwarf/lang/pretty.h"

/* An object that is a pointer to elements and their number, such as a slice. */
struct sequence {
	struct value *data, *length; /* both typed */
	bool is_text;
	bool ends_in_nul; /* after its last element */
	bool is_class; /* without --pretty it is a struct like any other */
};

enum indexing {
	INDEXING_NEIGHBOURS, /* objects like the one that is pointed to */
	INDEXING_TARGET, /* the elements of that one */
};

struct language {
	const char *name;
	const uint16_t *dwarf_codes; /* of DW_AT_language, ending in 0 */
	const char *debug_advice; /* how to build with DWARF, where that is not by -g */

	/* Names. */
	bool has_namespaces; /* a DIE's full name takes those of its parents */
	bool has_packages; /* a DIE's own name starts with its package and a dot */
	bool has_one_definition; /* a full name means one type or variable in every unit */
	bool has_class_scopes; /* a function sees the statics of what it is declared in */
	bool has_parameter_packs;
	bool has_inline_wrappers; /* a header's `extern inline` calls a function of its own name */

	/* Calls. */
	bool follows_c_convention;
	/* Its own convention, which is to be checked against the code. As the machine's; may be
	 * NULL. */
	struct value *(*place_parameter)(const struct machine *machine,
					 const struct signature *call, const char *producer);
	struct value *(*place_result)(const struct machine *machine, struct type *result,
				      const char *producer);
	bool has_constructor_variants; /* with other parameters than their abstract origin */
	bool has_exceptions; /* or anything else that unwinds by the return addresses */
	bool has_overflow_handler; /* its runtime calls sigaltstack() only to report an overflow */
	bool has_coroutines; /* which the compiler splits into functions of the same name */
	bool has_abi_wrappers; /* of a function's own name, for callers of the other convention */
	bool moves_stacks; /* a function checks for room first, and starts over on a new stack */
	bool has_result_parameters; /* results are described as parameters */
	/* Go's rows and locations need none of the care that those of gcc and LLVM do. */
	bool has_own_compiler;

	/* Types. */
	bool has_type_keywords; /* `struct item` */
	bool has_nontrivial_classes; /* which are passed by their address */
	bool has_moves; /* any object that is passed by value is handed over, with what it owns */
	bool has_function_values; /* a subroutine type is a pointer */
	int64_t first_index; /* of an array that does not give its lower bound */
	bool is_column_major; /* the elements along an array's first index are neighbours */
	/* Takes over a variable's location, and corrects it for its compiler. May be NULL. */
	struct value *(*mend_location)(struct value *location, struct type *type);
	/* What an index on this pointer counts. May be NULL, for C's rule. */
	enum indexing (*indexing)(struct type *pointer);
	/* `object` is a struct. False if it is no sequence. May be NULL. */
	bool (*read_sequence)(const struct machine *machine, const struct value *object,
			      struct sequence *sequence);
	/* Of what has one, but no elements that could be shown; else NULL. May be NULL. */
	struct value *(*length)(const struct machine *machine, const struct value *object);
	/* What a smart pointer or the like holds, typed. NULL for any other struct. May be NULL. */
	struct value *(*dereference)(const struct machine *machine, const struct value *object);
	/* NULL for what is shown as it is in C. `depth` is for iterator_new(). May be NULL. */
	struct pretty *(*prettify)(const struct machine *machine, const struct value *object,
				   unsigned depth);
	const struct notation *array_notation; /* NULL for C's */
	/* A type's full name, as people write it. May be NULL. */
	char *(*shorten)(const char *name);
};

extern const struct language c_language, cxx_language, rust_language, go_language, fortran_language;

/* By the language of the object's type. The sequence is to be cleared either way. */
bool language_sequence(const struct machine *machine, const struct value *object,
		       struct sequence *sequence);
/* The same, also behind references and pointers of any kind. */
bool language_find_sequence(const struct machine *machine, const struct value *object,
			    struct sequence *sequence);
/* Its elements, as a VALUE_SLICE of this type. A length that none can have is a failed read. */
struct value *language_slice(const struct sequence *sequence, struct type *type);
/* Of a slice of text, in the units that an array or a pointer of this type has. */
struct type *language_text_type(struct type *pointer);
/* In the constant count of a slice of wide text: it ends at a NUL, or at any count in the other
 * bits. */
#define LANGUAGE_UP_TO_NUL (1ULL << 62)
void language_clear_sequence(struct sequence *sequence);
typedef struct sequence sequence;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sequence, language_clear_sequence)

/* These go by the language of the object's type too. See its table. */
struct value *language_dereference(const struct machine *machine, const struct value *object);
struct pretty *language_prettify(const struct machine *machine, const struct value *object,
				 unsigned depth);
/* Whether it is a C++ reference, or a Rust one that is only a pointer. */
bool language_is_reference(const struct type *type);
/* A string, also behind references, as one slice of text. NULL for anything else. */
struct value *language_text(const struct machine *machine, const struct value *object);
/* The number of elements, typed, also behind pointers. NULL for what has none. */
struct value *language_length(const struct machine *machine, const struct value *object);
/* `std::vector<std::string>`, `&Option<String>`. */
char *language_type_name(const struct language *language, struct type *type);

/* For a table's `prettify`: its text or its elements. NULL if it is no sequence. */
struct pretty *language_prettify_sequence(const struct machine *machine,
					  const struct value *object);
/* For a table's `shorten`: replaces each regular expression by the text after it, up to a NULL. */
char *language_rewrite(const char *name, const char *const *rules);
/* For a table's `read_sequence`: a struct whose first two members have these names. */
bool language_read_pair(const struct machine *machine, const struct value *object, const char *data,
			const char *length, struct sequence *sequence);
