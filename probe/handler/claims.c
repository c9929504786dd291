#include "probe/handler/claims.h"

#include "probe/bpf/loader.h"
#include "probe/bpf/operators.h"

#include <bpf/bpf.h>
#include <errno.h>

#define KIND_SHIFT 28
#define ENTRY(field) ((int)offsetof(struct entry, field))
/* Where one is put together. */
#define NEW_ENTRY COMPUTE_SAVED(1)

/* In the top bits of a key's id. Each says what the entry's number is. */
enum kind {
	KIND_WATCHED, /* 1 once the call has departed */
	KIND_OPEN, /* the serial number */
	KIND_VERDICT, /* nothing; the serial number is in the key, in place of the mark */
	KIND_COUNT, /* how many claims there have been; the key has the thread and the return
		       address */
};

struct entry {
	uint64_t number;
	uint64_t function; /* of an open claim: its address in the process */
};

int claims_new_map(GError **error)
{
	return loader_hash(BPF_MAP_TYPE_LRU_HASH, sizeof(struct note_key), sizeof(struct entry),
			   NOTE_MAX_PENDING, error);
}

static uint32_t id_of(uint32_t function, enum kind kind)
{
	return function | (uint32_t)kind << KIND_SHIFT;
}

struct job {
	const struct emitter *emitter;
	struct assembler *code;
	const struct claim_notes *claim;
};

static void call_map(struct job job, enum bpf_func_id helper, enum kind kind)
{
	emit_store_number(job.code, 4, FP, NOTE_KEY(id), (int32_t)id_of(job.claim->id, kind));
	emit_map(job.code, R1, job.emitter->environment->claims);
	emit_address(job.code, R2, FP, COMPUTE_NOTE_KEY);
	emit_call(job.code, helper);
}

/* Of the number in R8, and the function in R0. */
static void insert(struct job job, enum kind kind, uint64_t flags)
{
	emit_store(job.code, 8, FP, NEW_ENTRY + ENTRY(number), R8);
	emit_store(job.code, 8, FP, NEW_ENTRY + ENTRY(function), R0);
	emit_address(job.code, R3, FP, NEW_ENTRY);
	emit_constant(job.code, R4, flags);
	call_map(job, BPF_FUNC_map_update_elem, kind);
}

static void insert_zeros(struct job job, enum kind kind, uint64_t flags)
{
	emit_constant(job.code, R8, 0);
	emit_constant(job.code, R0, 0);
	insert(job, kind, flags);
}

static void build_key(struct job job, label unknown)
{
	note_key_build(job.emitter,
		       &(struct note){ .position = job.claim->position,
				       .goroutine = -1,
				       .mark = job.claim->mark },
		       unknown);
	if (!job.claim->distance)
		return;
	emit_load(job.code, 8, R0, FP, NOTE_KEY(owner));
	emit_alu_number(job.code, BPF_ADD, R0, (int32_t)job.claim->distance);
	operators_extend(job.code, R0, job.emitter->site->where.binary->machine->word_size, false);
	emit_store(job.code, 8, FP, NOTE_KEY(owner), R0);
}

/* Changes the key. */
static void count_claim(struct job job, label too_many)
{
	struct assembler *code = job.code;
	label found = assembler_label(code), done = assembler_label(code);

	note_key_read(job.emitter, job.claim->return_address);
	emit_store(code, 8, FP, NOTE_KEY(position), R0);
	emit_store_number(code, 8, FP, NOTE_KEY(owner), 0);
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_store(code, 4, FP, NOTE_KEY(task), R0);
	call_map(job, BPF_FUNC_map_lookup_elem, KIND_COUNT);
	emit_branch_number(code, BPF_JNE, R0, 0, found);
	insert_zeros(job, KIND_COUNT, BPF_NOEXIST);
	emit_jump(code, done);
	assembler_place(code, found);
	emit_load(code, 8, R1, R0, ENTRY(number));
	emit_alu_number(code, BPF_ADD, R1, 1);
	emit_branch_number(code, BPF_JGE, R1, CLAIM_MAX_PER_LANDING, too_many);
	emit_store(code, 8, R0, ENTRY(number), R1);
	assembler_place(code, done);
}

/* A call that is awaited already has come back to the function by jumps, and has but one return. */
static void depart(struct job job, label shown, label leave)
{
	struct assembler *code = job.code;
	label unwatched = assembler_label(code);

	call_map(job, BPF_FUNC_map_lookup_elem, KIND_WATCHED);
	emit_branch_number(code, BPF_JEQ, R0, 0, unwatched);
	emit_load(code, 8, R1, R0, ENTRY(number));
	emit_branch_number(code, BPF_JNE, R1, 0, shown);
	emit_store_number(code, 8, R0, ENTRY(number), 1);
	emit_jump(code, leave);
	assembler_place(code, unwatched);
	call_map(job, BPF_FUNC_map_delete_elem, KIND_OPEN);
	count_claim(job, shown);
	build_key(job, shown);
	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_store(code, 8, FP, COMPUTE_CLAIM, R0);
	note_key_read(job.emitter, job.claim->function);
	emit_load(code, 8, R8, FP, COMPUTE_CLAIM);
	insert(job, KIND_OPEN, BPF_ANY);
}

/* Leaves its number in R8, and its function on the stack. */
static void take(struct job job, enum kind kind, label absent)
{
	call_map(job, BPF_FUNC_map_lookup_elem, kind);
	emit_branch_number(job.code, BPF_JEQ, R0, 0, absent);
	emit_load(job.code, 8, R8, R0, ENTRY(number));
	emit_load(job.code, 8, R1, R0, ENTRY(function));
	emit_store(job.code, 8, FP, NEW_ENTRY + ENTRY(function), R1);
	call_map(job, BPF_FUNC_map_delete_elem, kind);
}

static void land(struct job job, label shown, label leave)
{
	struct assembler *code = job.code;
	struct emitter without_waiting = *job.emitter;
	label unwatched = assembler_label(code);

	take(job, KIND_WATCHED, unwatched);
	emit_branch_number(code, BPF_JNE, R8, 0, shown);
	emit_jump(code, leave);
	assembler_place(code, unwatched);
	take(job, KIND_OPEN, leave);
	emit_store(code, 8, FP, NOTE_KEY(owner), R8);
	without_waiting.is_first_try = true;
	if (!job.claim->callee || !compute_address(&without_waiting, job.claim->callee, NULL)) {
		emit_jump(code, leave);
		return;
	}
	emit_branch_number(code, BPF_JNE, FAULT, 0, leave);
	emit_load(code, 8, R1, FP, NEW_ENTRY + ENTRY(function));
	emit_branch(code, BPF_JNE, R0, R1, leave);
	insert_zeros(job, KIND_VERDICT, BPF_NOEXIST);
	emit_branch_number(code, BPF_JNE, R0, 0, leave);
}

void claims_emit(const struct emitter *emitter, const struct claim_notes *claim, label leave)
{
	struct job job = { emitter, emitter->code, claim };

	if (!claim->action)
		return;

	label done = assembler_label(job.code);

	build_key(job, claim->action == CLAIM_LAND ? leave : done);
	if (claim->action == CLAIM_MAKE)
		depart(job, done, leave);
	else if (claim->action == CLAIM_LAND)
		land(job, done, leave);
	else
		call_map(job, BPF_FUNC_map_delete_elem, KIND_OPEN);
	if (claim->action == CLAIM_WATCH)
		insert_zeros(job, KIND_WATCHED, BPF_ANY);
	if (claim->action == CLAIM_BYPASS)
		call_map(job, BPF_FUNC_map_delete_elem, KIND_WATCHED);
	assembler_place(job.code, done);
}

bool claims_is_open(int map, const struct claim *claim)
{
	struct note_key key = claim->key;
	struct entry entry;

	key.id = id_of(key.id, KIND_OPEN);
	return !bpf_map_lookup_elem(map, &key, &entry) && entry.number == claim->serial;
}

bool claims_withdraw(int map, const struct claim *claim)
{
	struct note_key key = { id_of(claim->key.id, KIND_VERDICT), claim->key.task,
				claim->key.position, claim->serial };

	return !bpf_map_update_elem(map, &key, &(struct entry){ 0 }, BPF_NOEXIST) ||
	       errno != EEXIST;
}
