/*
 * What the programs and probe agree on: the registers that keep their meaning, the maps, and the
 * record of a hit.
 *
 *     header | a slot for each read | a status byte for each | bytes and strings | the stack
 *
 * A record is built in a scratch buffer, and copied to the ring buffer only as far as it is filled.
 */
#pragma once

#include "dwarf/vars/go_stacks.h"
#include "probe/bpf/assembler.h"
#include "probe/plan/read.h"
#include "probe/plan/regs.h"
#include "tracefs/record.h"

#define CONTEXT R6 /* struct pt_regs of the hit, or a tracepoint's record */
#define RECORD R7
#define FAULT R9 /* not 0 once a load of the current read has failed */

#define RECORD_GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* for hashes */
#define RECORD_PAGE 4096
#define RECORD_MAX_READS 2048
#define RECORD_MAX_RECORD (48U << 10) /* without its stack */
#define RECORD_STACK_PAGES 32 /* of all its windows */
#define RECORD_KERNEL_FRAMES 127
#define RECORD_WALKED_FRAMES 128
#define RECORD_MAX_REGISTERS 34
#define RECORD_SCRATCHES_PER_CPU 8
#define RECORD_MAX_PIDS (4U << 20) /* the kernel's PID_MAX_LIMIT */

/*
 * The map `tasks` has one of these for each pid. Inside a PID namespace probe cannot know the
 * host's pid of a process that was there before it, and marks that by its own, in
 * `local_tasks`. Such a number may be used again, so it counts only for a process that is
 * not marked otherwise.
 */
enum membership {
	MEMBERSHIP_UNKNOWN,
	MEMBERSHIP_IN,
	MEMBERSHIP_OUT,
};

struct record_header {
	uint32_t tag, cpu;
	uint64_t time;
	uint64_t task; /* as bpf_get_current_pid_tgid() gives it */
	struct bpf_pidns_info local; /* only with `pid_namespace` */
	char comm[16];
	uint64_t ticket; /* only where the trace has any */
	uint32_t size; /* up to the stack; 0 in a record that only gives a ticket back */
	uint32_t kernel_size; /* the bytes of its kernel frames */
	uint32_t losses; /* so far */
	uint32_t is_unsure; /* whether it passes --where, so it cannot be counted here */
};

union slot {
	uint64_t number;
	struct {
		uint32_t offset, size;
	} bytes;
};

enum {
	STATUS_FAULT = 1,
	STATUS_CUT = 2,
};

/* What has come of walking a stack: see stack_walk.h. */
struct record_walk {
	uint64_t space, digest;
	uint32_t is_whole, count;
	uint64_t probed; /* the address in its file of the probe */
};

/*
 * A window is whole pages, up to the last that can be read. Any others between them, as of a large
 * buffer that is yet to be written, are zeros. `pages` has one window after the other, or else
 * the steps of a whole walk.
 */
struct record_stack {
	struct {
		uint64_t start, size;
	} windows[STACK_WINDOWS];
	struct record_walk walk;
	uint64_t go_marks[GO_MARK_COUNT];
	uint64_t registers[RECORD_MAX_REGISTERS];
	uint64_t kernel[RECORD_KERNEL_FRAMES];
	uint8_t pages[];
};

struct scratch {
	uint64_t is_busy;
	/* Not on the stack, where the verifier would follow their values through every turn. */
	uint64_t cursors[ITERATOR_MAX_DEPTH * ITERATOR_VARIABLES];
	uint64_t turns;
	uint64_t span_key[2]; /* see span_key.h */
	uint64_t go_marks[GO_MARK_COUNT];
	uint64_t kernel_frames[RECORD_KERNEL_FRAMES];
	struct stack_step steps[RECORD_WALKED_FRAMES];
	struct record_walk walk;
	struct record_header record;
};

/* The one value of a map that probe has mapped too. */
struct globals {
	uint64_t lost;
	uint64_t own_tgid;
	uint64_t of_strangers; /* the membership of their children; unknown until all are marked */
	uint64_t runs; /* of the programs of tracepoints */
	uint64_t witnessed, witnessed_runs; /* see program_emit_witness() */
	uint64_t generation, counting[2]; /* see summing.h */
	uint64_t has_started; /* every program is attached, so a span that begins will be seen to
				 end */
	uint64_t tickets; /* that have been drawn */
	uint64_t open_calls; /* see `counts_calls` in plan/note.h */
	uint64_t unknown_landings; /* see `needs_note` there */
	uint64_t epoch; /* see stack_walk_forget() */
	uint64_t words[]; /* the counts, by tag; or the tables of patterns */
};

/* Where a thread's vector registers are saved. Any is -1 if the kernel has no such thing. */
struct vector_offsets {
	/* In struct task_struct. `state` is x86's pointer to a struct fpstate, or that to SVE's. */
	int flags, state;
	int format, sve_length, streaming; /* on aarch64 */
	int start; /* of the registers: on x86 in that struct, and on aarch64 in the task */
	bool has_xsave;
};

/* In struct task_struct, or -1. */
struct task_offsets {
	int thread_pointer, robust_list;
	int signal_stack, signal_stack_size;
	int pid, exit_state, leader, start_time, exec_count;
	struct vector_offsets vectors;
};

/* In place of where a struct vm_area_struct has its userfaultfd. */
enum {
	PAGER_NONE = -1, /* the kernel has no userfaultfd */
	PAGER_UNKNOWN = -2, /* or no program can look at a mapping */
};

/* What the programs of one trace have in common, and what the running kernel lets them do. */
struct environment {
	const struct machine *kernel;
	bool can_sleep; /* a uprobe's program may, so that it can page memory in */
	bool has_task_registers; /* bpf_task_pt_regs() and bpf_get_func_ip() */
	bool blinds_constants; /* see assembler_length() */
	bool only_counts, with_stacks;
	struct {
		uint64_t device, inode;
	} pid_namespace; /* probe's own; zeros in the first */
	uint64_t cgroup; /* the id of the one in scope, or 0 */
	bool keeps_to_tasks; /* else it leaves out only probe itself */
	int globals, scratch, ring, tasks, local_tasks; /* maps */
	int notes[2]; /* maps, for the kernel's programs and for the others */
	int landings, claims; /* maps */
	int slots; /* an array for the notes of both, where `can_sleep` */
	unsigned most_kept; /* numbers in a note */
	int spans; /* a map */
	unsigned span_numbers; /* in each of its notes */
	int tallies, tickets; /* maps */
	unsigned key_size, ticket_key_size; /* of those; 0 without one */
	bool has_tickets; /* if only for one use */
	int rules; /* an array, or -1 where no stack is walked in the kernel */
	int cpu_clocks; /* a map */
	int watches; /* a map: see watchpoint.h */
	int preemptors; /* a map of rings: see vectors.h */
	uint32_t saved_flag; /* likewise; 0 until it is known */
	GPtrArray *patterns; /* those of struct automaton whose tables are in `globals` */
	GArray *name_tests; /* those that have tables in `verdicts`; may be NULL */
	int verdicts; /* a map */
	bool hashes_span_keys;
	uint64_t secret[4]; /* of that hash */
	uint32_t capacity; /* of a record, without its stack */
	/* Asking the kernel takes a while, so these wait for their first call. */
	struct task_offsets (*task_offsets)(const struct machine *kernel);
	int (*pager_offset)(void);
	bool (*has_open_loops)(void); /* emit_may_goto(); may be NULL */
};

/* In struct pt_regs. */
static inline int record_register(const struct environment *environment, const char *name)
{
	return 8 * regs_position(environment->kernel->kernel_registers.frame_order, name);
}

static inline int record_slot(unsigned read)
{
	return (int)(sizeof(struct record_header) + read * sizeof(union slot));
}

/* Where a member of struct scratch is, from RECORD. */
#define RECORD_BEFORE(member)                                                                      \
	((int)offsetof(struct scratch, member) - (int)offsetof(struct scratch, record))

/* Where a key is built, from RECORD. */
static inline int record_key(const struct environment *environment)
{
	return (int)(environment->capacity + 7) & ~7;
}

/* Adds to the member of struct globals at `offset`. Changes R1 and R2. */
static inline void record_add(struct assembler *code, const struct environment *environment,
			      uint32_t offset, int32_t change)
{
	emit_map_value(code, R1, environment->globals, offset);
	emit_constant(code, R2, (uint64_t)(int64_t)change);
	emit_atomic(code, BPF_ADD, R1, 0, R2);
}

static inline void record_load_global(struct assembler *code, const struct environment *environment,
				      enum bpf_register to, uint32_t offset)
{
	emit_map_value(code, to, environment->globals, offset);
	emit_load(code, 8, to, to, 0);
}

/* Calls a helper with a map, and the key at `base` plus `offset`. R3 and R4 are left as they are.
 */
static inline void record_call_map(struct assembler *code, enum bpf_func_id helper, int map,
				   enum bpf_register base, int offset)
{
	emit_map(code, R1, map);
	emit_address(code, R2, base, offset);
	emit_call(code, helper);
}

/* Changes R1. */
static inline void record_copy_words(struct assembler *code, enum bpf_register to, int to_offset,
				     enum bpf_register from, int from_offset, int size)
{
	for (int at = 0; at < size; at += 8) {
		emit_load(code, 8, R1, from, from_offset + at);
		emit_store(code, 8, to, to_offset + at, R1);
	}
}

static inline int record_cursor(uint64_t number)
{
	return RECORD_BEFORE(cursors) + (int)(number * sizeof(uint64_t));
}

static inline int record_status(const struct reader *site, unsigned read)
{
	return record_slot(site->reads->len) + (int)read;
}

/* Where its bytes and strings start. */
static inline unsigned record_fixed_size(const struct reader *site)
{
	return (record_status(site, site->reads->len) + 7) & ~7U;
}

/* Fills in a struct bpf_pidns_info. It fails, with zeros, in any other namespace, even one within.
 */
static inline void record_local_numbers(struct assembler *code,
					const struct environment *environment,
					enum bpf_register base, int offset)
{
	emit_constant(code, R1, environment->pid_namespace.device);
	emit_constant(code, R2, environment->pid_namespace.inode);
	emit_address(code, R3, base, offset);
	emit_constant(code, R4, sizeof(struct bpf_pidns_info));
	emit_call(code, BPF_FUNC_get_ns_current_pid_tgid);
}

static inline void record_identify_task(struct assembler *code)
{
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_store(code, 8, RECORD, offsetof(struct record_header, task), R0);
	emit_address(code, R1, RECORD, offsetof(struct record_header, comm));
	emit_constant(code, R2, G_SIZEOF_MEMBER(struct record_header, comm));
	emit_call(code, BPF_FUNC_get_current_comm);
}
