#include "probe/handler/notes.h"

#include "probe/bpf/operators.h"
#include "probe/handler/claims.h"

/*
 * A gate is a note with the id 0. It has the position of the first top call, and the number of
 * those under way. With fibers the first may end before the others, so its position is then marked.
 */
#define GATE_POSITION 0
#define GATE_FIRST_IS_OVER 1
#define GATE_COUNT 8

G_STATIC_ASSERT(COMPUTE_NOTE_KEY + (int)sizeof(struct note_key) == COMPUTE_NOW);

/* In the place of a note's faults. */
#define VOID_NOTE (-2)
/* What a later site tells the shared code. */
#define ENDS_COUNTED_CALL 1
#define NEEDS_NOTE 2

#define SLOT_BITS 10
#define SLOT(field) ((int)offsetof(struct slot_head, field))

/* The faults and the numbers follow, as they do on the stack. */
struct slot_head {
	uint64_t is_held;
	struct note_key key;
};

size_t notes_value_size(const struct environment *environment)
{
	return COMPUTE_KEPT(environment->most_kept) - COMPUTE_NOTE;
}

static size_t slot_size(const struct environment *environment)
{
	return sizeof(struct slot_head) + COMPUTE_KEPT(environment->most_kept) -
	       COMPUTE_NOTE_FAULTS;
}

size_t notes_slots_size(const struct environment *environment)
{
	return slot_size(environment) << SLOT_BITS;
}

/* The verifier cannot tell that a site reads only what has been written for it. */
void notes_begin(struct notes_job *job)
{
	job->make = assembler_label(job->code);
	job->find = assembler_label(job->code);
	for (size_t i = 0; i < G_N_ELEMENTS(job->gates); i++)
		job->gates[i] = assembler_label(job->code);
	for (int at = COMPUTE_NOTE_KEY; at < COMPUTE_KEPT((int)job->environment->most_kept);
	     at += 8)
		emit_store_number(job->code, 8, FP, at, 0);
}

/*
 * A kprobe may fire on the map's own lock, while a uprobe's program holds that. So the two kinds
 * have a map each.
 */
static void call_map(const struct notes_job *job, enum bpf_func_id helper)
{
	record_call_map(job->code, helper, job->environment->notes[job->is_user], FP,
			COMPUTE_NOTE_KEY);
}

static struct note_table table_of(const struct notes_job *job)
{
	return (struct note_table){ job->environment->notes[job->is_user], COMPUTE_NOTE,
				    (int)notes_value_size(job->environment) };
}

static void update_map(const struct notes_job *job, uint64_t flags)
{
	emit_address(job->code, R3, FP, COMPUTE_NOTE);
	emit_constant(job->code, R4, flags);
	call_map(job, BPF_FUNC_map_update_elem);
}

static void read_clock(struct assembler *code)
{
	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_store(code, 8, FP, COMPUTE_NOW, R0);
}

static bool is_time(const struct value *value)
{
	return value->kind == VALUE_CONTEXT && value->number == CONTEXT_TIME;
}

static bool keeps_time(const struct kept *kept)
{
	for (unsigned i = 0; i < kept->count; i++)
		if (is_time(read_at(kept->entry, kept->reads[i])->value))
			return true;
	return false;
}

static void compute_kept(const struct emitter *emitter)
{
	const struct kept *kept = emitter->site->kept;

	note_key_keep(emitter, kept->reads, kept->count, COMPUTE_KEPT(0));
	emit_store(emitter->code, 8, FP, COMPUTE_NOTE_FAULTS, R8);
}

/* In the place of the key's digest, which only the making of a note needs. */
static void store_witness(const struct emitter *emitter, int witness)
{
	note_key_read(emitter, witness);
	emit_store(emitter->code, 8, FP, COMPUTE_NOTE, R0);
}

/* The shared code has in R8 whether an entry is silent, or whether a later site takes the note.
 * R9 then has the flags above. */
static void pair(const struct notes_job *job, const struct emitter *emitter,
		 const struct site_notes *notes)
{
	struct assembler *code = job->code;
	bool makes = notes->call.action == NOTE_MAKE;

	if (keeps_time(emitter->site->kept))
		read_clock(code);
	emit_store_number(code, 8, FP, COMPUTE_NOTE_FAULTS, -1);
	note_key_build(emitter, &notes->call, notes->is_silent ? job->leave : job->passed);
	if (makes && notes->counts_calls)
		record_add(code, job->environment, offsetof(struct globals, open_calls), 1);
	if (makes)
		compute_kept(emitter);
	else
		store_witness(emitter, notes->gate ? -1 : notes->witness);
	emit_constant(code, R8, makes ? notes->is_silent : notes->call.action == NOTE_TAKE);
	/* The landing will need the note. */
	if (notes->claim.action == CLAIM_MAKE) {
		emit_load(code, 8, R0, FP, COMPUTE_CLAIM);
		operators_truth(code, R0, R1);
		emit_alu(code, BPF_XOR, R8, R0);
	}
	if (!makes) {
		emit_alu(code, BPF_MOV, R9, R8);
		emit_alu_number(code, BPF_AND, R9, notes->counts_calls ? ENDS_COUNTED_CALL : 0);
		if (notes->needs_note)
			emit_alu_number(code, BPF_OR, R9, NEEDS_NOTE);
	}
	emit_jump(code, makes ? job->make : job->find);
}

static void bypass(const struct notes_job *job, const struct emitter *emitter,
		   const struct site_notes *notes)
{
	note_key_build(emitter, &notes->call, job->leave);
	emit_store_number(job->code, 8, FP, COMPUTE_NOTE_FAULTS, VOID_NOTE);
	emit_constant(job->code, R8, true);
	emit_jump(job->code, job->make);
}

static void hand_on(const struct notes_job *job, uint32_t next_id)
{
	struct assembler *code = job->code;
	label is_found = assembler_label(code);

	call_map(job, BPF_FUNC_map_delete_elem);
	emit_store_number(code, 4, FP, NOTE_KEY(id), (int32_t)next_id);
	emit_branch_number(code, BPF_JEQ, R0, 0, is_found);
	call_map(job, BPF_FUNC_map_delete_elem);
	emit_jump(code, job->leave);
	assembler_place(code, is_found);
	update_map(job, BPF_ANY);
	emit_branch_number(code, BPF_JNE, R0, 0, job->lost);
}

static void await(const struct notes_job *job, const struct emitter *emitter,
		  const struct site_notes *notes)
{
	struct assembler *code = job->code;
	label unknown = assembler_label(code), shown = assembler_label(code);

	emit_constant(code, FAULT, 0);
	note_key_read(emitter, notes->return_address);
	emit_store(code, 8, FP, NOTE_KEY(position), R0);
	emit_store_number(code, 4, FP, NOTE_KEY(id), (int32_t)notes->tail.id);
	record_call_map(code, BPF_FUNC_map_lookup_elem, job->environment->landings, FP,
			COMPUTE_NOTE_KEY);
	emit_branch_number(code, BPF_JEQ, R0, 0, unknown);
	note_key_build(emitter, &notes->tail, shown);
	update_map(job, BPF_NOEXIST);
	if (!notes->records_awaited)
		emit_branch_number(code, BPF_JEQ, R0, 0, job->leave);
	emit_jump(code, shown);
	assembler_place(code, unknown);
	claims_emit(emitter, &notes->claim, job->leave);
	assembler_place(code, shown);
}

static void watch_tail_call(const struct notes_job *job, const struct emitter *emitter,
			    const struct site_notes *notes)
{
	if (notes->tail.action == NOTE_AWAIT) {
		await(job, emitter, notes);
		return;
	}
	note_key_build(emitter, &notes->tail, job->lost);
	if (notes->tail.action == NOTE_HAND_ON) {
		hand_on(job, notes->tail.next_id);
	} else if (notes->tail.action == NOTE_MAKE) {
		update_map(job, BPF_ANY);
		emit_branch_number(job->code, BPF_JNE, R0, 0, job->lost);
	} else {
		call_map(job, BPF_FUNC_map_delete_elem);
		emit_branch_number(job->code, BPF_JNE, R0, 0, job->leave);
	}
}

/* Points R0 at the key's slot, and goes to `other` unless that has this very key. */
static void find_slot(const struct notes_job *job, label other)
{
	struct assembler *code = job->code;

	emit_constant(code, R3, RECORD_GOLDEN_RATIO);
	emit_constant(code, R1, 0);
	for (int at = 0; at < (int)sizeof(struct note_key); at += 8) {
		emit_load(code, 8, R2, FP, COMPUTE_NOTE_KEY + at);
		emit_alu(code, BPF_ADD, R1, R2);
		emit_alu(code, BPF_MUL, R1, R3);
	}
	emit_alu_number(code, BPF_RSH, R1, 64 - SLOT_BITS);
	emit_alu_number(code, BPF_MUL, R1, (int32_t)slot_size(job->environment));
	emit_map_value(code, R0, job->environment->slots, 0);
	emit_alu(code, BPF_ADD, R0, R1);
	for (int at = 0; at < (int)sizeof(struct note_key); at += 8) {
		emit_load(code, 8, R1, FP, COMPUTE_NOTE_KEY + at);
		emit_load(code, 8, R2, R0, SLOT(key) + at);
		emit_branch(code, BPF_JNE, R1, R2, other);
	}
}

/* Leaves in R1 what was there. An exchange is a barrier too, and came with Linux 5.12. */
static void hold_slot(struct assembler *code, bool is_held)
{
	emit_constant(code, R1, is_held);
	emit_atomic(code, BPF_XCHG, R0, SLOT(is_held), R1);
}

static void make(const struct notes_job *job, int numbers_size)
{
	struct assembler *code = job->code;
	label other = assembler_label(code), own = assembler_label(code);
	label in_map = assembler_label(code), done = assembler_label(code);

	if (job->environment->can_sleep) {
		find_slot(job, other);
		emit_jump(code, own);
		assembler_place(code, other);
		hold_slot(code, true);
		emit_branch_number(code, BPF_JNE, R1, 0, in_map);
		record_copy_words(code, R0, SLOT(key), FP, COMPUTE_NOTE_KEY,
				  sizeof(struct note_key));
		assembler_place(code, own);
		record_copy_words(code, R0, sizeof(struct slot_head), FP, COMPUTE_NOTE_FAULTS,
				  8 + numbers_size);
		emit_jump(code, done);
	}
	assembler_place(code, in_map);
	note_key_enter(code, table_of(job), done);
	assembler_place(code, done);
	emit_branch_number(code, BPF_JNE, R8, 0, job->leave);
	emit_jump(code, job->passed);
}

/* As note_witness_agrees(). Falls through if it does not. */
static void check_witness(const struct notes_job *job)
{
	struct assembler *code = job->code;
	label whole = assembler_label(code), half = assembler_label(code);

	emit_load(code, 8, R1, FP, COMPUTE_NOTE);
	emit_branch_number(code, BPF_JEQ, R1, 0, job->passed);
	emit_load(code, 8, R2, FP, COMPUTE_KEPT(0));
	emit_alu(code, BPF_MOV, R3, R2);
	emit_alu(code, BPF_XOR, R2, R1);
	emit_alu_number(code, BPF_AND, R3, NOTE_TRAMPOLINE_MASK);
	emit_branch_number(code, BPF_JEQ, R3, 0, half);
	emit_branch_number(code, BPF_JSET, R1, NOTE_TRAMPOLINE_MASK, whole);
	assembler_place(code, half);
	emit_alu_number(code, BPF_RSH, R2, 32);
	assembler_place(code, whole);
	emit_branch_number(code, BPF_JEQ, R2, 0, job->passed);
}

static void find(const struct notes_job *job, int numbers_size)
{
	struct assembler *code = job->code;
	label in_map = assembler_label(code), found = assembler_label(code);
	label counted = assembler_label(code), none = assembler_label(code);

	if (job->environment->can_sleep) {
		find_slot(job, in_map);
		record_copy_words(code, FP, COMPUTE_NOTE_FAULTS, R0, sizeof(struct slot_head),
				  8 + numbers_size);
		emit_branch_number(code, BPF_JEQ, R8, 0, found);
		for (int at = 0; at < (int)sizeof(struct note_key); at += 8)
			emit_store_number(code, 8, R0, SLOT(key) + at, 0);
		hold_slot(code, false);
		emit_jump(code, found);
	}
	assembler_place(code, in_map);
	note_key_find(code, table_of(job), none);
	emit_branch_number(code, BPF_JEQ, R8, 0, found);
	call_map(job, BPF_FUNC_map_delete_elem);
	assembler_place(code, found);
	emit_load(code, 8, R0, FP, COMPUTE_NOTE_FAULTS);
	emit_branch_number(code, BPF_JEQ, R0, VOID_NOTE, job->leave);
	emit_alu(code, BPF_MOV, R0, R9);
	emit_alu_number(code, BPF_AND, R0, ENDS_COUNTED_CALL);
	emit_branch_number(code, BPF_JEQ, R0, 0, counted);
	record_add(code, job->environment, offsetof(struct globals, open_calls), -1);
	assembler_place(code, counted);
	check_witness(job);
	assembler_place(code, none);
	emit_store_number(code, 8, FP, COMPUTE_NOTE_FAULTS, -1);
	emit_branch_number(code, BPF_JLT, R9, NEEDS_NOTE, job->passed);
	record_add(code, job->environment, offsetof(struct globals, unknown_landings), 1);
	emit_jump(code, job->leave);
}

/* R0 is the gate or NULL, and R8 the position. A call at that of the first takes its place. */
static void open_gate(const struct notes_job *job)
{
	struct assembler *code = job->code;
	label afresh = assembler_label(code);

	emit_branch_number(code, BPF_JEQ, R0, 0, afresh);
	emit_load(code, 8, R1, R0, GATE_COUNT);
	emit_branch_number(code, BPF_JEQ, R1, 0, afresh);
	emit_load(code, 8, R2, R0, GATE_POSITION);
	emit_branch(code, BPF_JEQ, R2, R8, job->passed);
	emit_alu_number(code, BPF_ADD, R1, 1);
	emit_store(code, 8, R0, GATE_COUNT, R1);
	/* Where the first has ended, this one is the first again. */
	emit_alu_number(code, BPF_XOR, R2, GATE_FIRST_IS_OVER);
	emit_branch(code, BPF_JNE, R2, R8, job->passed);
	emit_store(code, 8, R0, GATE_POSITION, R8);
	emit_jump(code, job->passed);
	assembler_place(code, afresh);
	emit_store(code, 8, FP, COMPUTE_NOTE + GATE_POSITION, R8);
	emit_store_number(code, 8, FP, COMPUTE_NOTE + GATE_COUNT, 1);
	update_map(job, BPF_ANY);
	emit_jump(code, job->passed);
}

/*
 * Likewise. A tail call ends at the same position as the call that made it, and their hits come in
 * either order. So any return at the first call's position ends that, but only once.
 */
static void close_first(const struct notes_job *job)
{
	struct assembler *code = job->code;
	label other = assembler_label(code);

	emit_load(code, 8, R2, R0, GATE_POSITION);
	emit_alu(code, BPF_XOR, R2, R8);
	emit_branch_number(code, BPF_JEQ, R2, GATE_FIRST_IS_OVER, job->passed);
	emit_branch_number(code, BPF_JNE, R2, 0, other);
	emit_alu_number(code, BPF_OR, R8, GATE_FIRST_IS_OVER);
	emit_store(code, 8, R0, GATE_POSITION, R8);
	emit_load(code, 8, R1, R0, GATE_COUNT);
	emit_branch_number(code, BPF_JEQ, R1, 0, job->passed);
	emit_alu_number(code, BPF_SUB, R1, 1);
	emit_store(code, 8, R0, GATE_COUNT, R1);
	emit_jump(code, job->passed);
	assembler_place(code, other);
}

/* Likewise, with the number of calls in R1. The last to end leaves its position, as if first. */
static void close_gate(const struct notes_job *job)
{
	struct assembler *code = job->code;

	emit_alu_number(code, BPF_SUB, R1, 1);
	emit_store(code, 8, R0, GATE_COUNT, R1);
	emit_branch_number(code, BPF_JNE, R1, 0, job->passed);
	emit_alu_number(code, BPF_OR, R8, GATE_FIRST_IS_OVER);
	emit_store(code, 8, R0, GATE_POSITION, R8);
}

/* It lets too much through after a top call that never returned, and probe sorts that out. */
static void pass_gate(const struct notes_job *job, enum gate gate)
{
	struct assembler *code = job->code;
	label shut = gate == GATE_CLOSES ? job->passed : job->leave;

	emit_load(code, 8, R8, FP, NOTE_KEY(position));
	emit_store_number(code, 8, FP, NOTE_KEY(position), 0);
	call_map(job, BPF_FUNC_map_lookup_elem);
	if (gate == GATE_OPENS) {
		open_gate(job);
		return;
	}
	emit_branch_number(code, BPF_JEQ, R0, 0, shut);
	if (gate != GATE_ENTRY)
		close_first(job);
	emit_load(code, 8, R1, R0, GATE_COUNT);
	emit_branch_number(code, BPF_JEQ, R1, 0, shut);
	if (gate == GATE_CLOSES)
		close_gate(job);
	emit_jump(code, job->passed);
}

void notes_emit_within(const struct emitter *emitter, const struct site_notes *notes, label shut)
{
	struct assembler *code = emitter->code;

	note_key_build(emitter, &notes->within, shut);
	record_call_map(code, BPF_FUNC_map_lookup_elem,
			emitter->environment->notes[notes->is_gate_in_program], FP,
			COMPUTE_NOTE_KEY);
	emit_branch_number(code, BPF_JEQ, R0, 0, shut);
	emit_load(code, 8, R1, R0, GATE_COUNT);
	emit_branch_number(code, BPF_JEQ, R1, 0, shut);
}

void notes_emit_site(const struct notes_job *job, const struct reader *site,
		     const struct site_notes *notes)
{
	struct emitter emitter = { job->code, job->environment, .site = site };
	bool is_paired = notes->call.action && site->kept->count;

	if (notes->condition >= 0) {
		emit_constant(job->code, FAULT, 0);
		note_key_read(&emitter, notes->condition);
		emit_branch_number(job->code, BPF_JEQ, R0, 0, job->leave);
	}
	if (notes->tail.action != NOTE_AWAIT)
		claims_emit(&emitter, &notes->claim, job->leave);
	if (notes->tail.action)
		watch_tail_call(job, &emitter, notes);
	if (notes->gate) {
		note_key_build(&emitter,
			       &(struct note){ NOTE_READ, 0, notes->call.position,
					       notes->call.goroutine, -1,
					       .reach = notes->call.goroutine < 0
								? NOTE_IN_THREAD
								: NOTE_IN_PROCESS },
			       job->leave);
		if (!is_paired) {
			emit_jump(job->code, job->gates[notes->gate]);
			return;
		}

		struct notes_job gate = *job;

		gate.passed = assembler_label(job->code);
		pass_gate(&gate, notes->gate);
		assembler_place(job->code, gate.passed);
	}
	if (notes->is_bypass)
		bypass(job, &emitter, notes);
	else if (is_paired)
		pair(job, &emitter, notes);
	else
		emit_jump(job->code, notes->is_silent ? job->leave : job->passed);
}

/* The assembler drops the parts that no site jumps to. */
void notes_end(const struct notes_job *job)
{
	int numbers_size = 8 * (int)job->environment->most_kept;

	assembler_place(job->code, job->make);
	make(job, numbers_size);
	assembler_place(job->code, job->find);
	find(job, numbers_size);
	for (enum gate gate = GATE_OPENS; gate <= GATE_RETURN; gate++) {
		assembler_place(job->code, job->gates[gate]);
		pass_gate(job, gate);
	}
}
