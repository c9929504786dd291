/* Thread-local variables, as offsets from the thread pointer of whichever thread hits a probe. */
#pragma once

#include "dwarf/binary/binary.h"
#include "dwarf/values/value.h"

bool tls_is_in(const struct binary *binary);
/* The address of what is `offset` bytes into the binary's own block. It may be unavailable. */
struct value *tls_address(struct binary *binary, uint64_t offset);
/* That offset, from the number that split DWARF keeps for it in .debug_addr. */
struct value *tls_offset_from_table(struct binary *binary, uint64_t number);
/* The address of one that the binary defines or refers to by this symbol. NULL if there is none. */
struct value *tls_address_of_symbol(struct binary *binary, const char *name);
/*
 * The address of one that has a local symbol of this name and size, as a static of the source file
 * `source` or, if `is_external`, as a global that the linker has hidden. NULL unless there is just
 * one.
 */
struct value *tls_address_of_local(struct binary *binary, const char *name, uint64_t size,
				   const char *source, bool is_external);
/* The C library's errno, typed, which to a program is only a macro. NULL without such a library. */
struct value *tls_errno(struct binary *binary);
