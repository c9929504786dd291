/* What one scanning thread has found, in the order of its finding. */
#pragma once

#include "dwarf/indexformat.h"

enum scan_kind {
	SCAN_FUNCTIONS = TABLE_FUNCTIONS, /* of struct scan_name, as are the next three */
	SCAN_VARIABLES = TABLE_VARIABLES,
	SCAN_TYPES = TABLE_TYPES,
	SCAN_KEYS,
	SCAN_RANGES, /* of struct index_range */
	SCAN_FILES, /* of uint32_t */
	SCAN_KINDS,
};

struct scan_name {
	uint64_t hash; /* of the key */
	die_ref die;
	union {
		die_ref outer;
		uint64_t type_identity;
		const char *key;
	};
};

/* The number of steps that a record costs a reader's budget. */
#define SCANLOG_RECORD_STEPS 128
#define SCANLOG_MEMO_BITS 14

/*
 * Every unit repeats the names and types of the headers that it includes. These memos spare most
 * of that work. They forget on a collision, so a log can still hold duplicates.
 */
struct scan_memos {
	struct name_memo {
		const char *name;
		uint64_t key_hash, name_hash;
	} names[1 << SCANLOG_MEMO_BITS];
	struct file_memo {
		const char *path;
		uint32_t hash;
	} files[1 << SCANLOG_MEMO_BITS];
	uint64_t keys[1 << SCANLOG_MEMO_BITS], types[1 << SCANLOG_MEMO_BITS];
};

struct scanlog {
	GArray *records[SCAN_KINDS];
	GStringChunk *key_text;
	struct scan_memos *memos;
	unsigned memo_bits; /* a small input uses few, and so touches few pages */
};

void scanlog_init(struct scanlog *log, uint64_t input_size);
void scanlog_clear(struct scanlog *log);
/* To be called before the memory that names were in is reused. */
void scanlog_forget_names(struct scanlog *log);
/* Takes back all records from these positions on. */
void scanlog_truncate(struct scanlog *log, const guint positions[SCAN_KINDS]);

/* These return the steps that they took. */
size_t scanlog_function(struct scanlog *log, const char *name, die_ref die, die_ref outer);
size_t scanlog_variable(struct scanlog *log, const char *name, die_ref die);
size_t scanlog_type(struct scanlog *log, const char *name, die_ref die, uint64_t size,
		    uint64_t line);
size_t scanlog_range(struct scanlog *log, uint64_t start, uint64_t end, die_ref die);
size_t scanlog_file(struct scanlog *log, const char *path);
