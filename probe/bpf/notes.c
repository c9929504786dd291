#include "probe/bpf/notes.h"

#define KEY(field) (COMPUTE_NOTE_KEY + (int)offsetof(struct note_key, field))
/* A gate is a note with the id 0. It has the position of the outermost top call, and their number.
 */
#define GATE_POSITION 0
#define GATE_COUNT 8

G_STATIC_ASSERT(COMPUTE_NOTE_KEY + (int)sizeof(struct note_key) == COMPUTE_NOW);

size_t notes_value_size(const struct environment *environment)
{
	return COMPUTE_KEPT(environment->most_kept) - COMPUTE_NOTE;
}

void notes_prepare(struct assembler *code, const struct environment *environment)
{
	for (int at = COMPUTE_NOTE_KEY; at < COMPUTE_KEPT((int)environment->most_kept); at += 8)
		emit_store_number(code, 8, FP, at, 0);
}

static void compute_read(const struct emitter *emitter, int number)
{
	const struct read *read = read_at(emitter->site, number);

	compute_value(emitter, read->value, read->size, NULL);
	compute_extend(emitter->code, R0, read->size, false);
}

static void build_key(const struct emitter *emitter, const struct note *note, label unknown)
{
	struct assembler *code = emitter->code;

	emit_constant(code, FAULT, 0);
	compute_read(emitter, note->position);
	emit_store(code, 8, FP, KEY(position), R0);
	if (note->owner >= 0)
		compute_read(emitter, note->owner);
	else
		emit_constant(code, R0, 0);
	emit_store(code, 8, FP, KEY(owner), R0);
	emit_branch_number(code, BPF_JNE, FAULT, 0, unknown);
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	if (!note->is_by_thread)
		emit_alu_number(code, BPF_RSH, R0, 32);
	emit_store(code, 4, FP, KEY(task), R0);
	emit_store_number(code, 4, FP, KEY(id), (int32_t)note->id);
}

/*
 * A kprobe may fire on the map's own lock, while a uprobe's program holds that. So the two kinds
 * have a map each.
 */
static void call_map(const struct emitter *emitter, enum bpf_func_id helper)
{
	emit_map(emitter->code, R1,
		 emitter->environment->notes[emitter->site->where.binary->kind == BINARY_USER]);
	emit_address(emitter->code, R2, FP, COMPUTE_NOTE_KEY);
	if (helper == BPF_FUNC_map_update_elem) {
		emit_address(emitter->code, R3, FP, COMPUTE_NOTE);
		emit_constant(emitter->code, R4, BPF_ANY);
	}
	emit_call(emitter->code, helper);
}

/* Into R1. The map reuses a dropped note at once, even while it is being read, which this shows. */
static void digest_key(struct assembler *code)
{
	emit_load(code, 8, R1, FP, KEY(position));
	emit_load(code, 8, R2, FP, KEY(owner));
	emit_alu(code, BPF_XOR, R1, R2);
	emit_load(code, 4, R2, FP, KEY(task));
	emit_alu_number(code, BPF_LSH, R2, 42);
	emit_alu(code, BPF_XOR, R1, R2);
}

static void keep_numbers(const struct emitter *emitter, const struct note *note)
{
	struct assembler *code = emitter->code;
	const struct kept *kept = emitter->site->kept;
	label done = assembler_label(code);

	build_key(emitter, note, done);
	digest_key(code);
	emit_store(code, 8, FP, COMPUTE_NOTE, R1);
	emit_constant(code, R8, 0);
	for (unsigned i = 0; i < kept->count; i++) {
		emit_constant(code, FAULT, 0);
		compute_read(emitter, kept->reads[i]);
		emit_store(code, 8, FP, COMPUTE_KEPT((int)i), R0);
		compute_truth(code, FAULT, R1);
		emit_alu_number(code, BPF_LSH, FAULT, (int32_t)i);
		emit_alu(code, BPF_OR, R8, FAULT);
	}
	emit_store(code, 8, FP, COMPUTE_NOTE_FAULTS, R8);
	call_map(emitter, BPF_FUNC_map_update_elem);
	emit_branch_number(code, BPF_JEQ, R0, 0, done);
	/* An older note must not be taken for this one. */
	call_map(emitter, BPF_FUNC_map_delete_elem);
	assembler_place(code, done);
}

static void find_numbers(const struct emitter *emitter, const struct note *note)
{
	struct assembler *code = emitter->code;
	label done = assembler_label(code);

	emit_store_number(code, 8, FP, COMPUTE_NOTE_FAULTS, -1);
	build_key(emitter, note, done);
	call_map(emitter, BPF_FUNC_map_lookup_elem);
	emit_branch_number(code, BPF_JEQ, R0, 0, done);
	for (int i = 0; i < (int)emitter->site->kept->count; i++) {
		emit_load(code, 8, R1, R0, COMPUTE_KEPT(i) - COMPUTE_NOTE);
		emit_store(code, 8, FP, COMPUTE_KEPT(i), R1);
	}
	emit_load(code, 8, R3, R0, COMPUTE_NOTE_FAULTS - COMPUTE_NOTE);
	digest_key(code);
	emit_load(code, 8, R2, R0, 0);
	emit_branch(code, BPF_JNE, R1, R2, done);
	emit_store(code, 8, FP, COMPUTE_NOTE_FAULTS, R3);
	if (note->action == NOTE_TAKE)
		call_map(emitter, BPF_FUNC_map_delete_elem);
	assembler_place(code, done);
}

static void follow_tail_call(const struct emitter *emitter, const struct note *note, label leave,
			     label lost)
{
	bool makes = note->action == NOTE_MAKE;

	build_key(emitter, note, makes ? lost : leave);
	call_map(emitter, makes ? BPF_FUNC_map_update_elem : BPF_FUNC_map_delete_elem);
	emit_branch_number(emitter->code, BPF_JNE, R0, 0, makes ? lost : leave);
}

/* R0 is the gate or NULL, and R8 the position. A call at that of the outermost shows that it is
 * over. */
static void open_gate(const struct emitter *emitter, label pass)
{
	struct assembler *code = emitter->code;
	label afresh = assembler_label(code);

	emit_branch_number(code, BPF_JEQ, R0, 0, afresh);
	emit_load(code, 8, R1, R0, GATE_POSITION);
	emit_branch(code, BPF_JEQ, R1, R8, afresh);
	emit_load(code, 8, R1, R0, GATE_COUNT);
	emit_branch_number(code, BPF_JEQ, R1, 0, afresh);
	emit_alu_number(code, BPF_ADD, R1, 1);
	emit_store(code, 8, R0, GATE_COUNT, R1);
	emit_jump(code, pass);
	assembler_place(code, afresh);
	emit_store(code, 8, FP, COMPUTE_NOTE + GATE_POSITION, R8);
	emit_store_number(code, 8, FP, COMPUTE_NOTE + GATE_COUNT, 1);
	call_map(emitter, BPF_FUNC_map_update_elem);
}

/* It lets too much through after a top call that never returned, and probe sorts that out. */
static void pass_gate(const struct emitter *emitter, const struct site_notes *notes, label leave)
{
	struct assembler *code = emitter->code;
	struct note gate = { NOTE_READ, 0, notes->call.position, notes->call.owner,
			     notes->call.owner < 0 };
	label pass = assembler_label(code), shut = notes->gate == GATE_CLOSES ? pass : leave;

	build_key(emitter, &gate, leave);
	emit_load(code, 8, R8, FP, KEY(position));
	emit_store_number(code, 8, FP, KEY(position), 0);
	call_map(emitter, BPF_FUNC_map_lookup_elem);
	if (notes->gate == GATE_OPENS) {
		open_gate(emitter, pass);
		assembler_place(code, pass);
		return;
	}
	emit_branch_number(code, BPF_JEQ, R0, 0, shut);
	/* The callee of a tail call ends at the same instruction as the top call, in either order.
	 */
	if (notes->gate == GATE_RETURN) {
		emit_load(code, 8, R1, R0, GATE_POSITION);
		emit_branch(code, BPF_JEQ, R1, R8, pass);
	}
	emit_load(code, 8, R1, R0, GATE_COUNT);
	emit_branch_number(code, BPF_JEQ, R1, 0, shut);
	if (notes->gate == GATE_CLOSES) {
		emit_alu_number(code, BPF_SUB, R1, 1);
		emit_store(code, 8, R0, GATE_COUNT, R1);
	}
	assembler_place(code, pass);
}

void notes_emit(const struct emitter *emitter, const struct site_notes *notes, label leave,
		label lost)
{
	if (notes->tail.action)
		follow_tail_call(emitter, &notes->tail, leave, lost);
	if (notes->gate)
		pass_gate(emitter, notes, leave);
	if (notes->call.action && emitter->site->kept->count) {
		emit_call(emitter->code, BPF_FUNC_ktime_get_ns);
		emit_store(emitter->code, 8, FP, COMPUTE_NOW, R0);
		(notes->call.action == NOTE_MAKE ? keep_numbers : find_numbers)(emitter,
										&notes->call);
	}
	if (notes->is_silent)
		emit_jump(emitter->code, leave);
}
