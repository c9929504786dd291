#include "probe/bpf/reads.h"

#include "probe/bpf/each.h"
#include "probe/bpf/operators.h"

#include <string.h>

#define SIZE_FIELD ((int)offsetof(struct record_header, size))
#define SLOT_SIZE ((int)offsetof(union slot, bytes.size))
#define ADDRESS COMPUTE_SAVED(0)
#define TOUCHED COMPUTE_SAVED(1)

/* One more character than is shown tells a string that goes on, and then comes its NUL. */
unsigned reads_room(const struct read *read)
{
	if (read->kind == READ_EACH)
		return each_room(read);
	return read->kind == READ_NUMBER || read_is_comm(read)
		       ? 0
		       : read->size + 2 * (read->kind == READ_STRING);
}

unsigned reads_capacity(const struct reader *site)
{
	unsigned size = record_fixed_size(site);

	for (guint i = 0; i < site->reads->len && size < RECORD_MAX_RECORD; i++) {
		const struct read *read = read_at(site, (int)i);

		size += read->kind == READ_EACH ? RECORD_MAX_RECORD : reads_room(read);
	}
	return MIN(size, RECORD_MAX_RECORD);
}

static void note_fault(struct assembler *code, int status)
{
	operators_truth(code, FAULT, R1);
	emit_store(code, 1, RECORD, status, FAULT);
}

static bool emit_number(const struct emitter *emitter, const struct read *read, unsigned number,
			GError **error)
{
	struct emitter own = *emitter;

	own.is_resident = read->is_of_call;
	if (!compute_value(&own, read->value, read->size, error))
		return false;
	operators_extend(emitter->code, R0, read->size, read->is_signed);
	emit_store(emitter->code, 8, RECORD, record_slot(number), R0);
	note_fault(emitter->code, record_status(emitter->site, number));
	return true;
}

/*
 * Points R8 at the end of the record, where the read's bytes are to go. The size is kept in the
 * record, not in a register, so that the verifier forgets it and sees all paths meet again.
 */
static void find_room(const struct emitter *emitter, const struct read *read, unsigned number,
		      label done)
{
	struct assembler *code = emitter->code;
	int status = record_status(emitter->site, number);

	emit_store_number(code, 8, RECORD, record_slot(number), 0);
	emit_store_number(code, 1, RECORD, status, STATUS_FAULT);
	emit_branch_number(code, BPF_JNE, FAULT, 0, done);
	emit_store_number(code, 1, RECORD, status, STATUS_CUT);
	emit_load(code, 4, R8, RECORD, SIZE_FIELD);
	emit_branch_number(code, BPF_JGT, R8,
			   (int32_t)(emitter->environment->capacity - reads_room(read)), done);
	emit_store(code, 4, RECORD, record_slot(number), R8);
	emit_alu(code, BPF_ADD, R8, RECORD);
}

/* Cuts the count in R2 to `most`, and says whether it had to. */
static void limit(struct assembler *code, int status, unsigned most)
{
	label fits = assembler_label(code);

	emit_store_number(code, 1, RECORD, status, 0);
	emit_branch_number(code, BPF_JLE, R2, (int32_t)most, fits);
	emit_store_number(code, 1, RECORD, status, STATUS_CUT);
	emit_constant(code, R2, most);
	assembler_place(code, fits);
}

/* Takes R2 bytes at the end of the record for the read. */
static void take_room(struct assembler *code, unsigned number)
{
	emit_store(code, 4, RECORD, record_slot(number) + SLOT_SIZE, R2);
	emit_load(code, 4, R1, RECORD, SIZE_FIELD);
	emit_alu(code, BPF_ADD, R1, R2);
	emit_store(code, 4, RECORD, SIZE_FIELD, R1);
}

static bool find_address(const struct emitter *emitter, const struct read *read, GError **error)
{
	if (!compute_address(emitter, read->value, error))
		return false;
	emit_store(emitter->code, 8, FP, ADDRESS, R0);
	return true;
}

/* Has the page brought in that is R3 bytes past the read's address. */
static void touch(const struct emitter *emitter)
{
	struct assembler *code = emitter->code;

	emit_load(code, 8, R1, FP, ADDRESS);
	emit_alu(code, BPF_ADD, R3, R1);
	emit_store_number(code, 8, FP, TOUCHED, 0);
	emit_address(code, R1, FP, TOUCHED);
	emit_constant(code, R2, 1);
	compute_copy_word(emitter, true);
}

static void copy_bytes(const struct emitter *emitter, const struct read *read, label copied)
{
	emit_alu(emitter->code, BPF_MOV, R1, R8);
	emit_load(emitter->code, 8, R3, FP, ADDRESS);
	emit_call(emitter->code, compute_copier(emitter, read->in_user_memory));
	emit_branch_number(emitter->code, BPF_JEQ, R0, 0, copied);
}

/* A read is shorter than a page, so its two ends are in all of its pages. */
static void page_in_and_copy(const struct emitter *emitter, const struct read *read,
			     unsigned number, label copied)
{
	struct assembler *code = emitter->code;
	label failed = assembler_label(code);

	emit_constant(code, R3, 0);
	touch(emitter);
	emit_load(code, 4, R3, RECORD, record_slot(number) + SLOT_SIZE);
	emit_alu_number(code, BPF_SUB, R3, 1);
	touch(emitter);
	emit_load(code, 4, R2, RECORD, record_slot(number) + SLOT_SIZE);
	emit_branch_number(code, BPF_JGT, R2, (int32_t)read->size, failed);
	copy_bytes(emitter, read, copied);
	assembler_place(code, failed);
}

static bool emit_bytes(const struct emitter *emitter, const struct read *read, unsigned number,
		       label done, GError **error)
{
	struct assembler *code = emitter->code;
	int status = record_status(emitter->site, number);

	if (!read->count)
		emit_constant(code, R0, read->size / read->element_size);
	else if (!compute_value(emitter, read->count, 8, error))
		return false;
	/* A negative count is none. */
	emit_alu(code, BPF_MOV, R1, R0);
	emit_alu_number(code, BPF_ARSH, R1, 63);
	emit_alu_number(code, BPF_XOR, R1, -1);
	emit_alu(code, BPF_AND, R0, R1);
	emit_store(code, 8, FP, TOUCHED, R0);
	/* No elements are no elements, even if it cannot be read where they would be. */
	emit_store_number(code, 8, RECORD, record_slot(number), 0);
	note_fault(code, status);
	emit_branch_number(code, BPF_JEQ, R0, 0, done);
	if (!find_address(emitter, read, error))
		return false;
	find_room(emitter, read, number, done);
	emit_load(code, 8, R2, FP, TOUCHED);
	limit(code, status, read->size / read->element_size);
	emit_alu_number(code, BPF_MUL, R2, (int32_t)read->element_size);
	take_room(code, number);
	copy_bytes(emitter, read, done);
	if (compute_can_page_in(emitter))
		page_in_and_copy(emitter, read, number, done);
	emit_store_number(code, 1, RECORD, status, STATUS_FAULT);
	return true;
}

/* A tracepoint's array of characters may be full, without a NUL. */
static unsigned string_room(const struct reader *site, const struct read *read)
{
	struct layout_field field = site->layout && read->value->kind == VALUE_KERNEL_NAME
					    ? read_field(site, read->value)
					    : (struct layout_field){ 0 };

	return field.is_text && !field.is_dynamic && field.size
		       ? MIN(reads_room(read), field.size + 1)
		       : reads_room(read);
}

static void copy_string(const struct emitter *emitter, const struct read *read)
{
	bool is_kernels = compute_copier(emitter, read->in_user_memory) == BPF_FUNC_probe_read;

	emit_alu(emitter->code, BPF_MOV, R1, R8);
	emit_constant(emitter->code, R2, string_room(emitter->site, read));
	emit_load(emitter->code, 8, R3, FP, ADDRESS);
	emit_call(emitter->code,
		  is_kernels ? BPF_FUNC_probe_read_str : BPF_FUNC_probe_read_user_str);
}

static void emit_string(const struct emitter *emitter, const struct read *read, unsigned number,
			label done)
{
	struct assembler *code = emitter->code;
	int status = record_status(emitter->site, number);
	label copied = assembler_label(code);

	find_room(emitter, read, number, done);
	copy_string(emitter, read);
	emit_branch_number(code, BPF_JSGE, R0, 0, copied);
	for (unsigned at = 0; at <= RECORD_PAGE && compute_can_page_in(emitter);
	     at += RECORD_PAGE) {
		emit_constant(code, R3, at);
		touch(emitter);
		copy_string(emitter, read);
		emit_branch_number(code, BPF_JSGE, R0, 0, copied);
	}
	emit_store_number(code, 1, RECORD, status, STATUS_FAULT);
	emit_jump(code, done);
	assembler_place(code, copied);
	/* The length is with the NUL, but for an empty string many kernels give 0: see
	 * mm/maccess.c. */
	emit_alu(code, BPF_MOV, R2, R0);
	operators_truth(code, R0, R1);
	emit_alu(code, BPF_SUB, R2, R0);
	limit(code, status, read->size);
	take_room(code, number);
}

static void emit_guard(const struct emitter *emitter, struct read_guard guard, unsigned number,
		       label skip)
{
	struct assembler *code = emitter->code;

	emit_store_number(code, 8, RECORD, record_slot(number), 0);
	emit_store_number(code, 1, RECORD, record_status(emitter->site, number), STATUS_FAULT);
	emit_load(code, 1, R0, RECORD, record_status(emitter->site, guard.read));
	emit_branch_number(code, BPF_JNE, R0, 0, skip);
	emit_load(code, 8, R0, RECORD, record_slot(guard.read));
	emit_constant(code, R1, guard.first);
	emit_alu(code, BPF_SUB, R0, R1);
	emit_constant(code, R1, guard.last - guard.first);
	emit_branch(code, guard.is_outside ? BPF_JLE : BPF_JGT, R0, R1, skip);
}

static bool emit_any(const struct emitter *emitter, const struct read *read, unsigned number,
		     label done, GError **error)
{
	if (read->kind == READ_NUMBER)
		return emit_number(emitter, read, number, error);
	if (read->kind == READ_BYTES)
		return emit_bytes(emitter, read, number, done, error);
	if (read->kind == READ_EACH)
		return each_emit(emitter, read, number, done, reads_emit, error);
	if (!find_address(emitter, read, error))
		return false;
	emit_string(emitter, read, number, done);
	return true;
}

bool reads_emit(const struct emitter *emitter, const struct read *read, unsigned number,
		GError **error)
{
	label done = assembler_label(emitter->code);

	if (read->kind == READ_BY_KERNEL)
		return fail_as(FAILURE_UNSUPPORTED, error,
			       "has the type %s, which only --engine=tracefs has",
			       read->kernel_type);
	if (read_is_comm(read))
		return true;
	if (read->guard.is_set)
		emit_guard(emitter, read->guard, number, done);
	emit_constant(emitter->code, FAULT, 0);
	if (!emit_any(emitter, read, number, done, error))
		return false;
	assembler_place(emitter->code, done);
	return true;
}

/* False if it points outside the record. */
static bool unpack_one(const struct read *read, struct bytes record, union slot slot,
		       uint8_t status, struct reading *reading)
{
	*reading = (struct reading){ .is_read = status != STATUS_FAULT,
				     .is_cut = status == STATUS_CUT,
				     .number = slot.number };
	if (read->kind == READ_NUMBER)
		return true;
	if ((uint64_t)slot.bytes.offset + slot.bytes.size > record.size)
		return false;
	if (read->kind == READ_EACH)
		each_unpack(read, record, slot, reading);
	else
		reading->bytes = (struct bytes){ record.data + slot.bytes.offset, slot.bytes.size };
	return true;
}

bool reads_unpack(const struct reader *site, const struct record *record, struct reading *readings)
{
	const struct record_header *header = (const void *)record->data;

	if (record->size < record_fixed_size(site))
		return false;
	for (guint i = 0; i < site->reads->len; i++) {
		const struct read *read = read_at(site, (int)i);
		const union slot *slot = (const void *)(record->data + record_slot(i));
		uint8_t status = record->data[record_status(site, i)];

		if (read_is_comm(read))
			readings[i] = (struct reading){
				true, .bytes = { (const uint8_t *)header->comm,
						 strnlen(header->comm, sizeof(header->comm)) }
			};
		else if (read->depth)
			readings[i] = (struct reading){ 0 };
		else if (!unpack_one(read, (struct bytes){ record->data, record->size }, *slot,
				     status, &readings[i]))
			return false;
	}
	return true;
}

void reads_unpack_element(const struct reader *site, int number, unsigned element,
			  struct reading *readings)
{
	const struct read *read = read_at(site, number);

	for (unsigned i = 0; i < read->body_size; i++) {
		const struct read *part = read_at(site, (int)(read->body_start + i));
		struct reading *reading = &readings[read->body_start + i];
		union slot slot;
		uint8_t status = each_result(read, &readings[number], element, i, &slot);

		if (part->depth != read->depth + 1 ||
		    !unpack_one(part, readings[number].bytes, slot, status, reading))
			*reading = (struct reading){ 0 };
	}
}
