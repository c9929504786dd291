/* One build of a program, library, kernel or module. All but its headers is read on first need. */
#pragma once

#include "dwarf/binary/debugfile.h"
#include "dwarf/elf/symtab.h"
#include "dwarf/go/moduledata.h"

enum binary_kind {
	BINARY_USER,
	BINARY_KERNEL,
	BINARY_MODULE,
};

struct binary {
	enum binary_kind kind;
	char *location; /* its path, as its users know it */
	const char *path; /* the same, for messages */
	const struct machine *machine;
	struct elffile *file; /* NULL for a kernel or module that is known only by its symbols */
	struct search search;
	char *btf_path, *base_btf_path; /* where to turn without DWARF; may be NULL */
	bool may_have_shadow_stack; /* in a process that the probes will be in; its user sets this
				     */

	/* Private to this layer. */
	struct elffile *debug, *alt, *mini;
	bool searched;
	struct elffile *go_companion;
	struct moduledata *go_module;
	GError *go_error; /* why one of those two is missing */
	GString *tried;
	struct symtab *symtab;
	struct debuginfo *debuginfo;
	GError *debuginfo_error;
	GHashTable *parts;
};

/* Takes over `file`. */
struct binary *binary_new(enum binary_kind kind, struct elffile *file, const char *path,
			  const struct search *search, GError **error);
/* Takes over `symtab`. `tried` lists the places where no file was found. */
struct binary *binary_new_bare(enum binary_kind kind, const struct machine *machine,
			       const char *name, struct symtab *symtab, const char *tried);
void binary_free(struct binary *binary);
typedef struct binary binary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(binary, binary_free)

struct symtab *binary_symtab(struct binary *binary);
/*
 * Its DWARF, or for Go without any, what the runtime's table says: see go/translation.h. Fails with
 * FAILURE_NOT_FOUND when there is neither, and says where it looked.
 */
struct debuginfo *binary_debuginfo(struct binary *binary, GError **error);
/* Whether it is the second. If so, this sets `absence` as if there were neither. */
bool binary_has_only_go_table(struct binary *binary, GError **absence);
/* For a name that was not found: adds to `error` that the table is all there is, if that is so. */
void binary_hint_go_table(struct binary *binary, GError **error);
/* NULL unless it is Go, with a table that can be read. */
const struct moduledata *binary_go_module(struct binary *binary);
/* Fails if there is DWARF that cannot be read: an answer from symbols alone could be false. */
bool binary_check_debuginfo(struct binary *binary, GError **error);
/* Why part of the DWARF is missing, or NULL. */
const char *binary_debuginfo_gap(struct binary *binary);

/* The file whose section addresses the symbols and the DWARF use, or NULL. */
const struct elffile *binary_layout(struct binary *binary);
/* What is stored from `address` to the end of its section. */
struct bytes binary_bytes_at(struct binary *binary, uint64_t address);
/* The name in a module's .modinfo, or NULL. */
char *binary_module_name(const struct binary *binary);

/* Other files of this layer keep their caches with the binary: one part for each `create`. */
void *binary_part(struct binary *binary, void *(*create)(struct binary *), GDestroyNotify destroy);
