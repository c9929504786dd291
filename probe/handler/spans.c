#include "probe/handler/spans.h"

#include "probe/bpf/loader.h"
#include "probe/handler/span_key.h"
#include "probe/handler/tickets.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

/* In the id of a note that no end is to find. */
#define ABANDONED (1U << 29)
#define BATCH 4096

static int value_size(const struct environment *environment)
{
	return (int)(offsetof(struct span_note, numbers) +
		     environment->span_numbers * sizeof(uint64_t));
}

int spans_new_map(const struct environment *environment, GError **error)
{
	return loader_growing_hash(sizeof(struct note_key), value_size(environment), SPAN_MAX_OPEN,
				   error);
}

GArray *spans_list(const struct environment *environment)
{
	GArray *notes = g_array_new(false, false, sizeof(struct span_note));
	size_t size = value_size(environment);
	g_autofree struct note_key *keys = g_new(struct note_key, BATCH);
	g_autofree uint8_t *values = g_malloc_n(BATCH, size);
	uint32_t next;

	for (void *from = NULL;; from = &next) {
		uint32_t count = BATCH;
		int result = bpf_map_lookup_batch(environment->spans, from, &next, keys, values,
						  &count, NULL);

		for (uint32_t i = 0; (!result || result == -ENOENT) && i < count; i++) {
			struct span_note note = { 0 };

			memcpy(&note, values + i * size, size);
			g_array_append_val(notes, note);
		}
		if (result)
			return notes;
	}
}

void spans_begin(struct spans_job *job)
{
	job->take = assembler_label(job->code);
	job->take_silently = assembler_label(job->code);
	job->drop_forerunner = assembler_label(job->code);
	job->keep_forerunner = assembler_label(job->code);
	job->open = assembler_label(job->code);
	for (int at = 0; at < value_size(job->environment); at += 8)
		emit_store_number(job->code, 8, FP, COMPUTE_SPAN_START + at, 0);
}

static void call_map(struct assembler *code, const struct environment *environment,
		     enum bpf_func_id helper)
{
	record_call_map(code, helper, environment->spans, FP, COMPUTE_NOTE_KEY);
}

static void fill_note(const struct emitter *emitter, const struct span_site *span, uint32_t tag)
{
	note_key_keep(emitter, span->kept, span->count, COMPUTE_SPAN(numbers));
	emit_constant(emitter->code, R0, (uint64_t)tag << 32);
	emit_alu(emitter->code, BPF_OR, R8, R0);
	emit_store(emitter->code, 8, FP, COMPUTE_SPAN(faults), R8);
}

static struct note_table table_of(const struct environment *environment)
{
	return (struct note_table){ environment->spans, COMPUTE_SPAN_START,
				    value_size(environment) };
}

static void enter_note(struct assembler *code, const struct environment *environment, label failed)
{
	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_store(code, 8, FP, COMPUTE_SPAN(time), R0);
	note_key_enter(code, table_of(environment), failed);
}

void spans_emit_open(const struct emitter *emitter, const struct span_site *span, uint32_t tag,
		     label failed)
{
	note_key_build(emitter, &span->note, failed);
	if (span->key)
		span_key_recall(emitter->code);
	fill_note(emitter, span, tag);
	emit_load(emitter->code, 8, R0, RECORD, offsetof(struct record_header, ticket));
	emit_store(emitter->code, 8, FP, COMPUTE_SPAN(ticket), R0);
	enter_note(emitter->code, emitter->environment, failed);
}

void spans_emit_site(const struct spans_job *job, const struct emitter *emitter,
		     const struct span_site *span, uint32_t tag, bool needs_record)
{
	struct assembler *code = job->code;

	if (span->note.action == NOTE_MAKE) {
		record_load_global(code, job->environment, R0,
				   offsetof(struct globals, has_started));
		emit_branch_number(code, BPF_JEQ, R0, 0, job->leave);
	}
	note_key_build(emitter, &span->note, job->lost);
	if (span->key)
		span_key_emit(emitter, span->key, job->lost);
	if (span->note.action == NOTE_TAKE) {
		emit_jump(code, span->is_silent ? job->take_silently : job->take);
	} else if (needs_record) {
		emit_jump(code,
			  span->keeps_forerunner ? job->keep_forerunner : job->drop_forerunner);
	} else {
		fill_note(emitter, span, tag);
		emit_jump(code, job->open);
	}
}

/* Moves the note from the map to the stack. Of two hits that find it, only one can delete it. */
static void take(const struct spans_job *job, label start, label none)
{
	struct assembler *code = job->code;

	assembler_place(code, start);
	note_key_find(code, table_of(job->environment), none);
	call_map(code, job->environment, BPF_FUNC_map_delete_elem);
	emit_alu_number(code, BPF_LSH, R0, 32);
	emit_alu_number(code, BPF_ARSH, R0, 32);
	emit_branch_number(code, BPF_JEQ, R0, -ENOENT, none);
	emit_branch_number(code, BPF_JNE, R0, 0, job->lost);
}

static void discard(const struct spans_job *job, label start, label next)
{
	take(job, start, next);
	if (job->environment->has_tickets)
		tickets_emit_return(job->code, job->environment, COMPUTE_SPAN(ticket));
	emit_jump(job->code, next);
}

/* The assembler drops the parts that no site jumps to. */
void spans_end(const struct spans_job *job)
{
	struct assembler *code = job->code;
	label no_room = assembler_label(code);

	take(job, job->take, job->leave);
	emit_call(code, BPF_FUNC_ktime_get_ns);
	emit_load(code, 8, R1, FP, COMPUTE_SPAN(time));
	emit_alu(code, BPF_SUB, R0, R1);
	emit_store(code, 8, FP, COMPUTE_SPAN(time), R0);
	emit_jump(code, job->passed);

	discard(job, job->take_silently, job->leave);
	discard(job, job->drop_forerunner, job->passed);

	take(job, job->keep_forerunner, job->passed);
	emit_store_number(code, 4, FP, NOTE_KEY(id), ABANDONED);
	emit_load(code, 8, R0, FP, COMPUTE_SPAN(time));
	emit_store(code, 8, FP, NOTE_KEY(owner), R0);
	note_key_enter(code, table_of(job->environment), no_room);
	emit_jump(code, job->passed);
	assembler_place(code, no_room);
	record_add(code, job->environment, offsetof(struct globals, lost), 1);
	emit_jump(code, job->passed);

	assembler_place(code, job->open);
	enter_note(code, job->environment, job->lost);
	emit_jump(code, job->leave);
}
