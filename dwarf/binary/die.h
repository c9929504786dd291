/* Reading one DIE, wherever LTO, dwz or inlining has put its attributes. */
#pragma once

#include "dwarf/binary/binary.h"
#include "dwarf/binary/debuginfo.h"
#include "dwarf/lang/language.h"

#include <dwarf.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): `child` is the name that it declares. */
#define die_for_each_child(child, parent)                                                          \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) == 0 ? &child : NULL; more_;    \
	     more_ = dwarf_siblingof(&child, &child) == 0 ? &child : NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* All of these follow DW_AT_abstract_origin and DW_AT_specification. */
const char *die_name(Dwarf_Die *die);
const char *die_linkage_name(Dwarf_Die *die);
bool die_flag(Dwarf_Die *die, unsigned attribute);
/* 0 when the attribute is missing. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result);
/* The file that DW_AT_decl_file or DW_AT_call_file names, or NULL. */
const struct source_file *die_file(struct binary *binary, Dwarf_Die *die, unsigned attribute);

/* The DIE that describes the source: the end of the chain of abstract origins. */
Dwarf_Die die_origin(Dwarf_Die *die);
const struct language *die_language(Dwarf_Die *die);
/* DW_AT_producer of its unit; may be empty. */
const char *die_producer(Dwarf_Die *die);
bool die_is_from_gcc(Dwarf_Die *die);
/* Whether the two are, or come from, the same source file's compilation. */
bool die_same_unit(Dwarf_Die *a, Dwarf_Die *b);

/* The name with the namespaces and classes around it, as the DIEs spell them. Or NULL. */
char *die_qualified_name(struct binary *binary, Dwarf_Die *die);
/* The same without inline namespaces, which people leave out. */
char *die_everyday_name(struct binary *binary, Dwarf_Die *die);
/* Of Dwarf_Die: the namespaces, classes and functions around its declaration, outermost first. */
GArray *die_parents(struct binary *binary, Dwarf_Die *die);
