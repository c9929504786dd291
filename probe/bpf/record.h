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

#define RECORD_PAGE 4096
#define RECORD_MAX_READS 2048
#define RECORD_MAX_RECORD (48U << 10) /* without its stack */
#define RECORD_STACK_PAGES 32 /* of all its windows */
#define RECORD_KERNEL_FRAMES 127
#define RECORD_MAX_REGISTERS 34
#define RECORD_SCRATCHES_PER_CPU 8
#define RECORD_MAX_PIDS (4U << 20) /* the kernel's PID_MAX_LIMIT */
#define RECORD_LOCAL_TASKS RECORD_MAX_PIDS

/*
 * The map `tasks` has one of these for each pid. Inside a PID namespace probe cannot know the
 * host's pid of a process that was there before it, and marks that by its own, from
 * RECORD_LOCAL_TASKS on. Such a number may be used again, so it counts only for a process that is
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
	uint32_t size; /* up to the stack */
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

/*
 * A window is whole pages, up to the last that can be read. Any others between them, as of a large
 * buffer that is yet to be written, are zeros. `pages` has one window after the other.
 */
struct record_stack {
	struct {
		uint64_t start, size;
	} windows[STACK_WINDOWS];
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
	uint64_t go_marks[GO_MARK_COUNT];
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
	uint64_t words[]; /* the counts, by tag; or the tables of patterns */
};

/* In struct task_struct, or -1. */
struct task_offsets {
	int thread_pointer, robust_list;
	int signal_stack, signal_stack_size;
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
	int globals, scratch, ring, tasks; /* maps */
	int notes[2]; /* maps, for the kernel's programs and for the others */
	int landings, claims; /* maps */
	int slots; /* an array for the notes of both, where `can_sleep` */
	unsigned most_kept; /* numbers in a note */
	int tallies; /* a map */
	unsigned key_size; /* of that; 0 without a summary */
	GPtrArray *patterns; /* those of struct automaton whose tables are in `globals` */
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
