/* Thread-local variables, as offsets from the thread pointer of whichever thread hits a probe. */
#pragma once

#include "dwarf/binary/binary.h"
#include "dwarf/values/value.h"

/* The address of what is `offset` bytes into the binary's own block. It may be unavailable. */
struct value *tls_address(struct binary *binary, uint64_t offset);
/* That offset, from the number that split DWARF keeps for it in .debug_addr. */
struct value *tls_offset_from_table(struct binary *binary, uint64_t number);
/* The address of one that the binary defines or refers to by this symbol. NULL if there is none. */
struct value *tls_address_of_symbol(struct binary *binary, const char *name);
/* The C library's errno, typed, which to a program is only a macro. NULL without such a library. */
struct value *tls_errno(struct binary *binary);
