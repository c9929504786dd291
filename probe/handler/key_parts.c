#include "probe/handler/key_parts.h"

#include <string.h>

#define MAX_TEXT 128
#define COMM_SIZE G_SIZEOF_MEMBER(struct record_header, comm)

struct key_part {
	uint32_t status, size;
};

static unsigned room_for(const struct read *read)
{
	if (read_is_comm(read))
		return COMM_SIZE;
	return read->kind == READ_NUMBER ? sizeof(uint64_t) : (MIN(read->size, MAX_TEXT) + 7) & ~7U;
}

static const struct read *read_of(const struct reader *site, const GArray *reads, guint part)
{
	return read_at(site, g_array_index(reads, int, part));
}

unsigned key_parts_size(const struct reader *site, const GArray *reads, unsigned head)
{
	unsigned size = head;

	for (guint i = 0; i < reads->len && size <= KEY_PARTS_MAX_KEY; i++) {
		const struct read *read = read_of(site, reads, i);

		if (read->kind != READ_NUMBER && read->kind != READ_BYTES &&
		    read->kind != READ_STRING)
			return 0;
		size += sizeof(struct key_part) + room_for(read);
	}
	return size <= KEY_PARTS_MAX_KEY ? size : 0;
}

/* A scratch buffer may be larger than an instruction's offset reaches, so R8 points to the key. */
static void copy_read(const struct emitter *emitter, int number, int at, label too_long)
{
	struct assembler *code = emitter->code;
	const struct read *read = read_at(emitter->site, number);
	label done = assembler_label(code);

	if (read_is_comm(read)) {
		emit_address(code, R1, R8, at + (int)sizeof(struct key_part));
		emit_constant(code, R2, COMM_SIZE);
		emit_call(code, BPF_FUNC_get_current_comm);
		return;
	}
	emit_load(code, 1, R0, RECORD, record_status(emitter->site, number));
	emit_store(code, 4, R8, at + (int)offsetof(struct key_part, status), R0);
	emit_branch_number(code, BPF_JEQ, R0, STATUS_FAULT, done);
	if (read->kind == READ_NUMBER) {
		emit_load(code, 8, R0, RECORD, record_slot(number));
		emit_store(code, 8, R8, at + (int)sizeof(struct key_part), R0);
	} else {
		emit_load(code, 4, R2, RECORD,
			  record_slot(number) + (int)offsetof(union slot, bytes.size));
		emit_branch_number(code, BPF_JGT, R2, (int32_t)room_for(read), too_long);
		emit_store(code, 4, R8, at + (int)offsetof(struct key_part, size), R2);
		emit_load(code, 4, R3, RECORD, record_slot(number));
		emit_branch_number(code, BPF_JGT, R3, (int32_t)emitter->environment->capacity,
				   too_long);
		emit_alu(code, BPF_ADD, R3, RECORD);
		emit_address(code, R1, R8, at + (int)sizeof(struct key_part));
		emit_call(code, BPF_FUNC_probe_read_kernel);
	}
	assembler_place(code, done);
}

void key_parts_emit(const struct emitter *emitter, const GArray *reads, unsigned head,
		    unsigned size, label too_long)
{
	int at = (int)head;

	emit_address(emitter->code, R8, RECORD, record_key(emitter->environment));
	for (int word = 0; word < (int)size; word += 8)
		emit_store_number(emitter->code, 8, R8, word, 0);
	for (guint i = 0; i < reads->len; i++) {
		copy_read(emitter, g_array_index(reads, int, i), at, too_long);
		at += (int)(sizeof(struct key_part) + room_for(read_of(emitter->site, reads, i)));
	}
}

bool key_parts_pack(const struct reader *site, const GArray *reads, const struct reading *readings,
		    uint8_t *parts)
{
	for (guint i = 0; i < reads->len; i++) {
		const struct read *read = read_of(site, reads, i);
		const struct reading *reading = &readings[g_array_index(reads, int, i)];
		struct key_part part = { reading->is_cut ? STATUS_CUT : 0, 0 };
		uint8_t *content = parts + sizeof(part);

		if (!reading->is_read) {
			part.status = STATUS_FAULT;
		} else if (read->kind == READ_NUMBER) {
			memcpy(content, &reading->number, sizeof(reading->number));
		} else if (reading->bytes.size <= room_for(read)) {
			memcpy(content, reading->bytes.data, reading->bytes.size);
			part.size = read_is_comm(read) ? 0 : reading->bytes.size;
		} else {
			return false;
		}
		memcpy(parts, &part, sizeof(part));
		parts = content + room_for(read);
	}
	return true;
}

void key_parts_unpack(const struct reader *site, const GArray *reads, const uint8_t *parts,
		      struct reading *readings)
{
	memset(readings, 0, site->reads->len * sizeof(*readings));
	for (guint i = 0; i < reads->len; i++) {
		const struct read *read = read_of(site, reads, i);
		struct reading *reading = &readings[g_array_index(reads, int, i)];
		struct key_part part;

		memcpy(&part, parts, sizeof(part));
		parts += sizeof(part);
		*reading = (struct reading){ part.status != STATUS_FAULT, part.status == STATUS_CUT,
					     .bytes = { parts, part.size } };
		if (read->kind == READ_NUMBER)
			memcpy(&reading->number, parts, sizeof(reading->number));
		if (read_is_comm(read))
			reading->bytes.size = strnlen((const char *)parts, COMM_SIZE);
		parts += room_for(read);
	}
}
