/* Which build a file is, and which inode holds it. Either part may be missing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define BUILD_ID_MAX_BYTES 64

struct identity {
	char build_id[2 * BUILD_ID_MAX_BYTES + 1]; /* hex; empty when unknown */
	uint64_t device, inode; /* inode 0: unknown */
	uint64_t size; /* with the time, tells builds apart that have no build-id */
	int64_t mtime_ns;
};

void identity_set_build_id(struct identity *id, const void *bytes, size_t size);
void identity_set_file(struct identity *id, const struct stat *status);

bool identity_same_inode(const struct identity *a, const struct identity *b);
/* By build-id when both have one, else by size and time. */
bool identity_same_build(const struct identity *a, const struct identity *b);
/* True when the parts that both have agree. */
bool identity_agree(const struct identity *a, const struct identity *b);
/* Fills in the parts that `into` lacks. The two must agree. */
void identity_merge(struct identity *into, const struct identity *from);

/* "build 1a2b3c4d", or the file's time where there is no build-id. */
char *identity_label(const struct identity *id);
