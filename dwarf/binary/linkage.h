/* What is left for the dynamic linker or the module loader to fill in. */
#pragma once

#include "dwarf/arch/insn.h"
#include "dwarf/binary/binary.h"

/* The address of the slot that will hold the address of `symbol`, or 0. */
uint64_t linkage_slot_of(struct binary *binary, const char *symbol);
/* The slot through which the binary reaches its own variable at `address`, by any name, or 0. */
uint64_t linkage_slot_for_address(struct binary *binary, uint64_t address);
/* The symbol whose address the slot will hold, or NULL. */
const char *linkage_symbol_in(struct binary *binary, uint64_t slot);
/* The symbol in another file that a call or jump goes to, through a stub or a slot. Or NULL. */
const char *linkage_callee(struct binary *binary, const struct insn *insn);
/* Whether that is `function`; or the binary's own IFUNC of that name, as within the C library. */
bool linkage_leads_to(struct binary *binary, const struct insn *insn, const char *function);
/* The slot that a call or jump goes through, by way of a stub or not. Or 0. */
uint64_t linkage_slot_used(struct binary *binary, const struct insn *insn);
/* Whether the address is in a procedure linkage table. */
bool linkage_is_stub(struct binary *binary, uint64_t address);

/* Of struct elffile: the libraries that it names as needed, as far as they can be found. */
GPtrArray *linkage_open_needed(struct binary *binary);
/* The path of the needed library that defines `symbol`, or NULL. */
char *linkage_provider(struct binary *binary, const char *symbol);
/* The path of the library with this file name or short name (`libc`), or NULL. */
char *linkage_find_library(const char *root, const char *name);
/* Where a call or jump goes within the binary, directly or through a slot. Or 0. */
uint64_t linkage_target(struct binary *binary, const struct insn *insn);
/* The same, and through a stub to the binary's own definition, which another file may override. */
uint64_t linkage_likely_target(struct binary *binary, const struct insn *insn);

/* Whether it is a program, and not a library. */
bool linkage_is_program(const struct binary *binary);
/* By its symbols, and the imports of the libraries that it names: whether it may start a process.
 */
bool linkage_may_fork(struct binary *binary);
/* Whether it names a library as needed whose name starts so. */
bool linkage_needs(const struct binary *binary, const char *prefix);

/* A GOT slot that will say where a thread-local variable is. */
struct tls_slot {
	uint64_t address;
	unsigned type; /* of its relocation */
	const char *name; /* NULL for one into the binary's own block */
	bool is_defined; /* here, so that `offset` is its place in that block */
	uint64_t offset;
};

const GArray *linkage_tls_slots(struct binary *binary);
