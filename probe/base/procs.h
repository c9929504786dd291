/* Questions about all the processes that /proc shows. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Of int: the numbers that name the entries of a folder such as /proc or /proc/PID/task. */
GArray *procs_numbers_in(const char *folder);

/* Of int: the threads of some processes and of their descendants, but for this process and its own.
 */
GArray *procs_family(const GArray *roots);
/* Of int, without this process. */
GArray *procs_named(const char *name);

/*
 * A number under which /proc shows the process's memory, program and root. Once its main thread has
 * exited, that is another thread's. `pid` itself if no thread is alive.
 */
int procs_live_thread(int pid);

/* Of int. */
GArray *procs_children(int pid);
/* The process of a thread, or 0 once that has ended. */
int procs_tgid(int tid);
/* In its own PID namespace. */
int procs_own_number(int pid);
/* The real one. */
uid_t procs_user(int pid);
/* On the wall clock, to within two seconds. */
time_t procs_start_time(int pid);
/* The stack pointer of a thread that is asleep; else 0. */
uint64_t procs_stack_pointer(int tid);
/* Of a process's memory. False unless all of it can be read. */
bool procs_read(int tid, uint64_t address, void *to, size_t size);
/* Gives those of this process's PID namespace, unless that is the first. */
void procs_pid_namespace(uint64_t *device, uint64_t *inode);
bool procs_is_in_pid_namespace(void);
/* Whether a thread that /proc shows is in another than this process. */
bool procs_is_in_inner_pid_namespace(int tid);
/* False where /proc was mounted in another PID namespace, so that its numbers mean others. */
bool procs_are_own(void);

#define PROCS_DELETED " (deleted)"

struct mapping {
	uint64_t start, end, offset, inode;
	char *path; /* as the kernel prints it, so perhaps ending in PROCS_DELETED */
	char *reach; /* in /proc/PID/map_files, which leads to the file even then */
	bool is_code;
	bool takes_uprobes; /* is executable, private and not writable: valid_vma() in the kernel */
};

/* Of struct mapping: the files that a process runs code from. Empty once it has ended. */
GPtrArray *procs_mappings(int pid);
/* The same, and a data mapping of each file whose code seems to have been replaced by other memory.
 */
GPtrArray *procs_mappings_with_displaced(int pid);
/* `mapping` and its neighbours from the same file: the segments, with data, of one load of that. */
GPtrArray *procs_mappings_around(int pid, const struct mapping *mapping);
/* As procs_mappings(), of all processes, with each file once. */
GPtrArray *procs_all_mappings(void);

/*
 * The first process that passes `test`, or 0: of `roots` and their descendants, or with NULL for
 * those, of all that run code from the file.
 */
int procs_find(const GArray *roots, uint64_t inode, bool (*test)(int pid));
bool procs_uses_userfaultfd(int pid);
bool procs_has_shadow_stack(int pid);
/* A process that has the file open for writing, or 0. */
int procs_writer_of(uint64_t device, uint64_t inode);

/* "perf (pid 412)" for the first few processes that have a perf event open; NULL if none has. */
char *procs_using_perf(void);
/* As sysfs lists them: `0-3,8`. NULL if it does not. */
char *procs_online_cpus(void);
/* As `comm` has it; empty once it has ended. */
char *procs_name(int pid);
/* The address at which its program starts, once that is loaded; or 0. */
uint64_t procs_entry_point(int pid, unsigned word_size);
