/* What one scanning thread has found, in the order of its finding. */
#pragma once

#include "dwarf/index/indexformat.h"
#include "dwarf/read/lineheader.h"

/* The tables that it has records for. Those of names are of struct scan_name, and none is sorted.
 */
#define SCANLOG_FIRST TABLE_UNITS
#define SCANLOG_END TABLE_SYMBOLS

struct scan_function {
	uint32_t outer_distance, symbol;
};

struct scan_name {
	uint64_t hash; /* of the key */
	die_ref die;
	union {
		struct scan_function function;
		uint64_t type_identity;
	};
};

/* The number of steps that a record costs a reader's budget. */
#define SCANLOG_RECORD_STEPS 128
#define SCANLOG_QUEUE 64

/*
 * Every unit repeats the names and types of the headers that it includes. Memos, which go by a
 * name's address, spare most of that work. They forget on a collision, so repeats do get logged.
 */
struct scan_memo {
	uint64_t tag;
	uint64_t hash;
};

/* A name waits in a queue while it, or its memo, is fetched from memory. */
struct scan_pending {
	enum index_table table;
	const char *name;
	die_ref die;
	struct scan_function function;
	uint64_t shape; /* of a type: its size and line, mixed */
	uint64_t tag;
};

struct scanlog {
	GArray *records[SCANLOG_END];
	struct scan_memo *memos;
	uint64_t *type_tags; /* as many as memos */
	unsigned memo_bits;
	uint64_t salt; /* part of every tag, so a change outdates all memos */
	struct scan_pending queue[SCANLOG_QUEUE];
	unsigned queued;
};

void scanlog_init(struct scanlog *log, uint64_t input_size);
void scanlog_clear(struct scanlog *log);
/* To be called before the memory that names were in is reused. */
void scanlog_forget_names(struct scanlog *log);

struct scanlog_mark {
	guint counts[SCANLOG_END];
};

struct scanlog_mark scanlog_mark(const struct scanlog *log);
/* Takes back all that has been logged since. */
void scanlog_truncate(struct scanlog *log, struct scanlog_mark mark);
/* Drops the records, which have been put in the index. Keys and types are still not repeated. */
void scanlog_drain(struct scanlog *log);

/* Whether a type with this identity has been here before. It may have been forgotten. */
static inline bool scanlog_repeats_type(struct scanlog *log, uint64_t identity)
{
	const uint64_t tag = hash_mix(log->salt, identity);
	uint64_t *known = &log->type_tags[tag >> (64 - log->memo_bits)];

	if (*known == tag)
		return true;
	*known = tag;
	return false;
}

/* These return the steps that they took. */
size_t scanlog_function(struct scanlog *log, const char *name, die_ref die,
			struct scan_function function);
size_t scanlog_variable(struct scanlog *log, const char *name, die_ref die);
size_t scanlog_type(struct scanlog *log, const char *name, die_ref die, uint64_t size,
		    uint64_t line);
size_t scanlog_range(struct scanlog *log, uint64_t start, uint64_t end, die_ref die);
/* Gives up once it has taken more than `most_steps`. */
size_t scanlog_files(struct scanlog *log, const struct lineheader *lines, size_t most_steps);
/* Names are in the records only after this. */
size_t scanlog_flush(struct scanlog *log);
