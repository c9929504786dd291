#include "probe/bpf/note_key.h"

#include "probe/bpf/operators.h"

void note_key_read(const struct emitter *emitter, int number)
{
	const struct read *read = read_at(emitter->site, number);
	struct emitter own = *emitter;

	own.is_resident = read->is_of_call;
	compute_value(&own, read->value, read->size, NULL);
	operators_extend(emitter->code, R0, read->size, false);
}

void note_key_build(const struct emitter *emitter, const struct note *note, label unknown)
{
	struct assembler *code = emitter->code;

	emit_constant(code, FAULT, 0);
	note_key_read(emitter, note->position);
	emit_store(code, 8, FP, NOTE_KEY(position), R0);
	if (note->goroutine >= 0 || note->mark >= 0)
		note_key_read(emitter, MAX(note->goroutine, note->mark));
	else
		emit_constant(code, R0, 0);
	emit_store(code, 8, FP, NOTE_KEY(owner), R0);
	emit_branch_number(code, BPF_JNE, FAULT, 0, unknown);
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	if (!note->is_by_thread)
		emit_alu_number(code, BPF_RSH, R0, 32);
	emit_store(code, 4, FP, NOTE_KEY(task), R0);
	emit_store_number(code, 4, FP, NOTE_KEY(id), (int32_t)note->id);
}
