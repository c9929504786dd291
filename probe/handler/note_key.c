#include "probe/handler/note_key.h"

#include "probe/bpf/operators.h"

void note_key_read(const struct emitter *emitter, int number)
{
	if (number < 0) {
		emit_constant(emitter->code, R0, 0);
		return;
	}

	const struct read *read = read_at(emitter->site, number);
	struct emitter own = *emitter;

	own.is_resident = read->is_of_call;
	compute_value(&own, read->value, read->size, NULL);
	operators_extend(emitter->code, R0, read->size, false);
}

void note_key_keep(const struct emitter *emitter, const int *reads, unsigned count, int slot)
{
	struct assembler *code = emitter->code;

	emit_constant(code, R8, 0);
	for (unsigned i = 0; i < count; i++) {
		emit_constant(code, FAULT, reads[i] < 0);
		note_key_read(emitter, reads[i]);
		emit_store(code, 8, FP, slot + 8 * (int)i, R0);
		operators_truth(code, FAULT, R1);
		emit_alu_number(code, BPF_LSH, FAULT, (int32_t)i);
		emit_alu(code, BPF_OR, R8, FAULT);
	}
}

/* The idle tasks, in which many interrupts run, all have the id 0. */
static void tell_idle_tasks_apart(struct assembler *code)
{
	label done = assembler_label(code);

	emit_load(code, 4, R0, FP, NOTE_KEY(task));
	emit_branch_number(code, BPF_JNE, R0, 0, done);
	emit_call(code, BPF_FUNC_get_smp_processor_id);
	emit_store(code, 8, FP, NOTE_KEY(owner), R0);
	assembler_place(code, done);
}

void note_key_build(const struct emitter *emitter, const struct note *note, label unknown)
{
	struct assembler *code = emitter->code;

	emit_constant(code, FAULT, 0);
	note_key_read(emitter, note->position);
	emit_store(code, 8, FP, NOTE_KEY(position), R0);
	note_key_read(emitter, MAX(note->goroutine, note->mark));
	emit_store(code, 8, FP, NOTE_KEY(owner), R0);
	emit_branch_number(code, BPF_JNE, FAULT, 0, unknown);
	if (note->reach == NOTE_EVERYWHERE)
		emit_constant(code, R0, 0);
	else
		emit_call(code, BPF_FUNC_get_current_pid_tgid);
	if (note->reach == NOTE_IN_PROCESS)
		emit_alu_number(code, BPF_RSH, R0, 32);
	emit_store(code, 4, FP, NOTE_KEY(task), R0);
	emit_store_number(code, 4, FP, NOTE_KEY(id), (int32_t)note->id);
	if (note->reach == NOTE_IN_THREAD && emitter->site->where.binary->kind != BINARY_USER &&
	    (note->position < 0 || !note->id))
		tell_idle_tasks_apart(code);
}

/*
 * Into R1; changes R2. A map reuses a dropped note at once, even while it is being read. So a note
 * starts with this, and whoever has copied it looks at that again.
 */
static void digest(struct assembler *code)
{
	emit_load(code, 8, R1, FP, NOTE_KEY(position));
	emit_load(code, 8, R2, FP, NOTE_KEY(owner));
	emit_alu(code, BPF_XOR, R1, R2);
	emit_load(code, 4, R2, FP, NOTE_KEY(task));
	emit_alu_number(code, BPF_LSH, R2, 42);
	emit_alu(code, BPF_XOR, R1, R2);
}

void note_key_enter(struct assembler *code, struct note_table table, label failed)
{
	label done = assembler_label(code);

	digest(code);
	emit_store(code, 8, FP, table.slot, R1);
	emit_address(code, R3, FP, table.slot);
	emit_constant(code, R4, BPF_ANY);
	record_call_map(code, BPF_FUNC_map_update_elem, table.map, FP, COMPUTE_NOTE_KEY);
	emit_branch_number(code, BPF_JEQ, R0, 0, done);
	record_call_map(code, BPF_FUNC_map_delete_elem, table.map, FP, COMPUTE_NOTE_KEY);
	emit_jump(code, failed);
	assembler_place(code, done);
}

void note_key_find(struct assembler *code, struct note_table table, label none)
{
	record_call_map(code, BPF_FUNC_map_lookup_elem, table.map, FP, COMPUTE_NOTE_KEY);
	emit_branch_number(code, BPF_JEQ, R0, 0, none);
	record_copy_words(code, FP, table.slot + 8, R0, 8, table.size - 8);
	digest(code);
	emit_load(code, 8, R2, R0, 0);
	emit_branch(code, BPF_JNE, R1, R2, none);
}
