#include "probe/handler/tickets.h"

#include "probe/bpf/loader.h"
#include "probe/handler/key_parts.h"

#include <string.h>

#define HEADER(field) ((int)offsetof(struct record_header, field))
#define RETURNED (-(int)sizeof(struct record_header)) /* a record on the stack */

struct key_head {
	uint64_t tag, digest;
};

unsigned tickets_key_size(const struct reader *site, const struct ticket_key *key)
{
	return key->reads && !key->is_never_shared
		       ? key_parts_size(site, key->reads, sizeof(struct key_head))
		       : 0;
}

void tickets_emit_find(const struct emitter *emitter, const struct ticket_key *key, label unknown)
{
	const struct environment *environment = emitter->environment;
	struct assembler *code = emitter->code;

	if (!tickets_key_size(emitter->site, key)) {
		emit_jump(code, unknown);
		return;
	}
	key_parts_emit(emitter, key->reads, sizeof(struct key_head), environment->ticket_key_size,
		       unknown);
	emit_load(code, 4, R0, RECORD, HEADER(tag));
	emit_store(code, 8, R8, offsetof(struct key_head, tag), R0);
	if (key->has_stack) {
		emit_load(code, 4, R0, RECORD, RECORD_BEFORE(walk.is_whole));
		emit_branch_number(code, BPF_JEQ, R0, 0, unknown);
		emit_load(code, 8, R0, RECORD, RECORD_BEFORE(walk.digest));
		emit_store(code, 8, R8, offsetof(struct key_head, digest), R0);
	}
	record_call_map(code, BPF_FUNC_map_lookup_elem, environment->tickets, R8, 0);
	emit_branch_number(code, BPF_JEQ, R0, 0, unknown);
	emit_load(code, 4, R0, R0, 0);
	emit_store(code, 8, RECORD, HEADER(ticket), R0);
}

void tickets_emit_draw(struct assembler *code, const struct environment *environment)
{
	emit_map_value(code, R1, environment->globals, offsetof(struct globals, tickets));
	emit_constant(code, R0, 1);
	emit_atomic(code, BPF_ADD | BPF_FETCH, R1, 0, R0);
	emit_alu_number(code, BPF_ADD, R0, TICKET_MAX_SHARED + 1);
	emit_store(code, 8, RECORD, HEADER(ticket), R0);
}

/* If the buffer is full, probe only keeps the readings for longer. */
void tickets_emit_return(struct assembler *code, const struct environment *environment, int slot)
{
	label done = assembler_label(code);

	emit_load(code, 8, R0, FP, slot);
	emit_branch_number(code, BPF_JLE, R0, TICKET_MAX_SHARED, done);
	for (int at = RETURNED; at < 0; at += 8)
		emit_store_number(code, 8, FP, at, 0);
	emit_store(code, 8, FP, RETURNED + HEADER(ticket), R0);
	emit_constant(code, R3, sizeof(struct record_header));
	emit_constant(code, R4, BPF_RB_NO_WAKEUP);
	record_call_map(code, BPF_FUNC_ringbuf_output, environment->ring, FP, RETURNED);
	assembler_place(code, done);
}

GBytes *tickets_key_of(const struct environment *environment, const struct reader *site,
		       const struct ticket_key *key, const struct record *record,
		       const struct reading *readings)
{
	struct key_head head = { record->type, key->has_stack ? record->stack.digest : 0 };
	uint8_t bytes[KEY_PARTS_MAX_KEY] = { 0 };

	if (!tickets_key_size(site, key) || (key->has_stack && !record->stack.steps) ||
	    !key_parts_pack(site, key->reads, readings, bytes + sizeof(head)))
		return NULL;
	memcpy(bytes, &head, sizeof(head));
	return g_bytes_new(bytes, environment->ticket_key_size);
}

/* Without it the hits go on being recorded. */
void tickets_enter(const struct environment *environment, GBytes *key, uint32_t ticket)
{
	loader_insert(environment->tickets, g_bytes_get_data(key, NULL), &ticket, NULL);
}
