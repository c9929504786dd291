/*
 * What processes map, as the kernel reports it to a perf event. By the time that a hit is read its
 * process may have ended, and taken /proc/PID/maps with it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum sideband_kind {
	SIDEBAND_MAP, /* of code */
	SIDEBAND_FORK,
	SIDEBAND_EXEC,
	SIDEBAND_EXIT,
};

struct sideband_event {
	enum sideband_kind kind;
	uint64_t time; /* on the clock of stream.h */
	int pid, parent;
	uint64_t start, size, offset, inode;
	char path[];
};

struct sideband;

/* `cgroup` is as for perfring_open_all(). Where perf events cannot be had, it reports nothing. */
struct sideband *sideband_open(int cgroup);
bool sideband_is_open(const struct sideband *sideband);
void sideband_close(struct sideband *sideband);

/* Empties the kernel's buffers. Call it after stream_begin_pass(). */
void sideband_collect(struct sideband *sideband);
/* The oldest event, if it is no later than `time`. The caller frees it. */
struct sideband_event *sideband_next(struct sideband *sideband, uint64_t time);
/* Whether the process runs another program later than the events taken so far. */
bool sideband_exec_follows(const struct sideband *sideband, int pid);
/* Whether the kernel has dropped events since the last call. */
bool sideband_take_loss(struct sideband *sideband);
