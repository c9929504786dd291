/* Names a DIE in any unit: of a file, its dwz companion or a .dwo. See debuginfo_die(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t die_ref;

/*
 * A die_ref is a file's number, a bit for .debug_types, and an offset in the section. A .dwo file
 * is numbered after the position of its skeleton among the main file's units.
 */
#define REF_OFFSET_BITS 40

enum {
	REF_FILE_MAIN,
	REF_FILE_ALT,
	REF_FILE_FIRST_SPLIT,
};

static inline die_ref ref_make(uint64_t file, bool in_types, uint64_t offset)
{
	return (file << 1 | in_types) << REF_OFFSET_BITS | offset;
}

static inline uint64_t ref_file(die_ref ref)
{
	return ref >> (REF_OFFSET_BITS + 1);
}

static inline bool ref_in_types(die_ref ref)
{
	return ref >> REF_OFFSET_BITS & 1;
}

static inline uint64_t ref_offset(die_ref ref)
{
	return ref & ((1ULL << REF_OFFSET_BITS) - 1);
}
