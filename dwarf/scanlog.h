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
#define SCANLOG_QUEUE 32

/*
 * Every unit repeats the names and types of the headers that it includes. Memos, which go by a
 * name's address, spare most of that work. They forget on a collision, so repeats do get logged.
 */
struct scan_memo {
	uint64_t tag;
	uint64_t hash;
};

/* A function or type waits in a queue while its memo is fetched from memory. */
struct scan_pending {
	const char *name;
	die_ref die, outer; /* a type has no outer function */
	uint64_t shape; /* of a type: its size and line, mixed */
	uint64_t tag;
};

struct scanlog {
	GArray *records[SCAN_KINDS];
	GStringChunk *key_text;
	struct scan_memo *memos;
	unsigned memo_bits;
	uint64_t salt; /* part of every tag, so a change outdates all memos */
	struct scan_pending queue[SCANLOG_QUEUE];
	unsigned queued;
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
/* Functions and types are in the records only after this. */
size_t scanlog_flush(struct scanlog *log);
