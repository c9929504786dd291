#include "probe/bpf/summing.h"

#include "probe/bpf/operators.h"

#include <bpf/bpf.h>
#include <string.h>

#define MAX_KEY 512 /* the kernel's limit */
#define MAX_TEXT 128
#define EXCHANGE_TRIES 4
#define WAIT_US 100
#define MAX_WAITS 10000

#define HEADER(field) ((int)offsetof(struct record_header, field))
#define TALLY(field) ((int)offsetof(struct tally, field))
#define NEW_TALLY COMPUTE_SAVED(4)

#define COMM_SIZE G_SIZEOF_MEMBER(struct record_header, comm)

struct key_head {
	uint32_t tag;
	uint8_t bucket, generation;
	uint16_t cpu;
};

/* A number follows, or MAX_TEXT bytes at most. */
struct key_part {
	uint32_t status, size;
};

static unsigned room_for(const struct read *read)
{
	if (read_is_comm(read))
		return COMM_SIZE;
	return read->kind == READ_NUMBER ? sizeof(uint64_t) : (MIN(read->size, MAX_TEXT) + 7) & ~7U;
}

static const struct read *read_of(const struct reader *site, const struct tally_key *key,
				  guint part)
{
	return read_at(site, g_array_index(key->reads, int, part));
}

unsigned summing_key_size(const struct reader *site, const struct tally_key *key)
{
	unsigned size = sizeof(struct key_head);

	for (guint i = 0; i < key->reads->len && size <= MAX_KEY; i++) {
		const struct read *read = read_of(site, key, i);

		if (read->kind != READ_NUMBER && read->kind != READ_BYTES &&
		    read->kind != READ_STRING)
			return 0;
		size += sizeof(struct key_part) + room_for(read);
	}
	return size <= MAX_KEY ? size : 0;
}

int summing_key_offset(const struct environment *environment)
{
	return (int)(environment->capacity + 7) & ~7;
}

/* A scratch buffer may be larger than an instruction's offset reaches, so R8 points to the key. */
static void copy_read(const struct emitter *emitter, int number, int at, label record)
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
		emit_branch_number(code, BPF_JGT, R2, (int32_t)room_for(read), record);
		emit_store(code, 4, R8, at + (int)offsetof(struct key_part, size), R2);
		emit_load(code, 4, R3, RECORD, record_slot(number));
		emit_branch_number(code, BPF_JGT, R3, (int32_t)emitter->environment->capacity,
				   record);
		emit_alu(code, BPF_ADD, R3, RECORD);
		emit_address(code, R1, R8, at + (int)sizeof(struct key_part));
		emit_call(code, BPF_FUNC_probe_read_kernel);
	}
	assembler_place(code, done);
}

/* Leaves the value in R9, and its magnitude in R0. The bucket starts at the first of its sign. */
static void take_value(const struct emitter *emitter, const struct tally_key *key, label add)
{
	struct assembler *code = emitter->code;
	int bucket = offsetof(struct key_head, bucket);

	emit_store_number(code, 1, R8, bucket, TALLY_NO_VALUE);
	emit_constant(code, R0, 0);
	emit_constant(code, R9, 0);
	if (key->value >= 0) {
		emit_load(code, 1, R1, RECORD, record_status(emitter->site, key->value));
		emit_branch_number(code, BPF_JEQ, R1, STATUS_FAULT, add);
		emit_load(code, 8, R9, RECORD, record_slot(key->value));
		emit_alu(code, BPF_MOV, R0, R9);
		emit_alu(code, BPF_MOV, R1, R9);
		if (key->is_signed)
			emit_alu_number(code, BPF_ARSH, R1, 63);
		else
			emit_constant(code, R1, 0);
		emit_alu(code, BPF_XOR, R0, R1);
		emit_alu_number(code, BPF_AND, R1, TALLY_NEGATIVE);
		emit_store(code, 1, R8, bucket, R1);
	}
	emit_jump(code, add);
}

void summing_emit_key(const struct emitter *emitter, const struct tally_key *key, label add,
		      label record)
{
	struct assembler *code = emitter->code;
	int at = (int)sizeof(struct key_head);

	emit_load(code, 4, R0, RECORD, HEADER(is_unsure));
	emit_branch_number(code, BPF_JNE, R0, 0, record);
	emit_address(code, R8, RECORD, summing_key_offset(emitter->environment));
	for (int word = 0; word < (int)emitter->environment->key_size; word += 8)
		emit_store_number(code, 8, R8, word, 0);
	for (guint i = 0; i < key->reads->len; i++) {
		copy_read(emitter, g_array_index(key->reads, int, i), at, record);
		at += (int)(sizeof(struct key_part) + room_for(read_of(emitter->site, key, i)));
	}
	take_value(emitter, key, add);
}

/* Adds the number of bits in R0 to the bucket, by halving, without a branch. */
static void finish_bucket(struct assembler *code)
{
	emit_load(code, 1, R3, R8, offsetof(struct key_head, bucket));
	for (int32_t shift = 32; shift; shift /= 2) {
		emit_alu(code, BPF_MOV, R1, R0);
		emit_alu_number(code, BPF_RSH, R1, shift);
		emit_alu_number(code, BPF_NEG, R1, 0);
		emit_alu_number(code, BPF_ARSH, R1, 63);
		emit_alu_number(code, BPF_AND, R1, shift);
		emit_alu(code, BPF_RSH, R0, R1);
		emit_alu(code, BPF_ADD, R3, R1);
	}
	emit_alu(code, BPF_ADD, R3, R0);
	emit_store(code, 1, R8, offsetof(struct key_head, bucket), R3);
}

static void copy_header(struct assembler *code, unsigned size, int from, size_t to)
{
	emit_load(code, size, R0, RECORD, from);
	emit_store(code, size, R8, (int)to, R0);
}

/* Without an atomic exchange, each CPU has keys of its own. No program is interrupted there. */
static void finish_key(struct assembler *code, const struct environment *environment)
{
	copy_header(code, 4, HEADER(tag), offsetof(struct key_head, tag));
	if (!environment->can_sleep)
		copy_header(code, 2, HEADER(cpu), offsetof(struct key_head, cpu));
}

/* An addition that fetches is also a barrier, which x86 does not need. */
static void mark_counting(struct assembler *code, const struct environment *environment,
			  int32_t change)
{
	emit_load(code, 1, R2, R8, offsetof(struct key_head, generation));
	emit_alu_number(code, BPF_AND, R2, 1);
	emit_alu_number(code, BPF_LSH, R2, 3);
	emit_map_value(code, R1, environment->globals, offsetof(struct globals, counting));
	emit_alu(code, BPF_ADD, R1, R2);
	emit_constant(code, R2, (uint64_t)(int64_t)change);
	emit_atomic(code, environment->can_sleep ? BPF_ADD | BPF_FETCH : BPF_ADD, R1, 0, R2);
}

static void load_generation(struct assembler *code, const struct environment *environment)
{
	emit_map_value(code, R0, environment->globals, offsetof(struct globals, generation));
	emit_load(code, 8, R0, R0, 0);
	emit_alu_number(code, BPF_AND, R0, 1);
}

static void look_up(struct assembler *code, const struct environment *environment)
{
	emit_map(code, R1, environment->tallies);
	emit_alu(code, BPF_MOV, R2, R8);
	emit_call(code, BPF_FUNC_map_lookup_elem);
}

/* Leaves it in R3. */
static void find_tally(struct assembler *code, const struct environment *environment, label failed)
{
	label found = assembler_label(code);

	look_up(code, environment);
	emit_branch_number(code, BPF_JNE, R0, 0, found);
	for (int at = 0; at < TALLY(min); at += 8)
		emit_store_number(code, 8, FP, NEW_TALLY + at, 0);
	emit_store(code, 8, FP, NEW_TALLY + TALLY(min), R9);
	emit_store(code, 8, FP, NEW_TALLY + TALLY(max), R9);
	emit_map(code, R1, environment->tallies);
	emit_alu(code, BPF_MOV, R2, R8);
	emit_address(code, R3, FP, NEW_TALLY);
	emit_constant(code, R4, BPF_NOEXIST);
	emit_call(code, BPF_FUNC_map_update_elem);
	look_up(code, environment);
	emit_branch_number(code, BPF_JEQ, R0, 0, failed);
	assembler_place(code, found);
	emit_alu(code, BPF_MOV, R3, R0);
}

/* Stores R9, unless what is there stands to it in `relation`. */
static void improve(struct assembler *code, const struct environment *environment, int offset,
		    unsigned relation, label failed)
{
	label done = assembler_label(code);

	for (int tries = 0; tries < EXCHANGE_TRIES; tries++) {
		emit_load(code, 8, R0, R3, offset);
		emit_branch(code, relation, R0, R9, done);
		if (environment->can_sleep)
			emit_atomic(code, BPF_CMPXCHG, R3, offset, R9);
		else
			emit_store(code, 8, R3, offset, R9);
	}
	emit_jump(code, failed);
	assembler_place(code, done);
}

void summing_emit_add(struct assembler *code, const struct environment *environment, label done,
		      label record)
{
	label failed = assembler_label(code);

	finish_bucket(code);
	finish_key(code, environment);
	load_generation(code, environment);
	emit_store(code, 1, R8, offsetof(struct key_head, generation), R0);
	mark_counting(code, environment, 1);
	load_generation(code, environment);
	emit_load(code, 1, R1, R8, offsetof(struct key_head, generation));
	emit_branch(code, BPF_JNE, R0, R1, failed);
	find_tally(code, environment, failed);
	improve(code, environment, TALLY(min), BPF_JLE, failed);
	improve(code, environment, TALLY(max), BPF_JGE, failed);
	emit_constant(code, R1, 1);
	emit_atomic(code, BPF_ADD, R3, TALLY(count), R1);
	emit_alu(code, BPF_MOV, R1, R9);
	operators_extend(code, R1, sizeof(uint32_t), false);
	emit_atomic(code, BPF_ADD, R3, TALLY(low), R1);
	emit_alu_number(code, BPF_RSH, R9, 32);
	emit_atomic(code, BPF_ADD, R3, TALLY(high), R9);
	mark_counting(code, environment, -1);
	emit_jump(code, done);
	assembler_place(code, failed);
	mark_counting(code, environment, -1);
	emit_jump(code, record);
}

/* Deleting a key makes the walk start over, so the keys are listed first. */
static GArray *keys_of(const struct environment *environment, unsigned generation)
{
	GArray *keys = g_array_new(false, false, environment->key_size);
	uint8_t key[MAX_KEY];

	for (const void *last = NULL; !bpf_map_get_next_key(environment->tallies, last, key);
	     last = key)
		if (key[offsetof(struct key_head, generation)] == generation)
			g_array_append_vals(keys, key, 1);
	return keys;
}

void summing_collect(const struct environment *environment, volatile struct globals *globals,
		     void (*take)(const struct summed *summed, void *context), void *context)
{
	unsigned old = __atomic_fetch_add(&globals->generation, 1, __ATOMIC_SEQ_CST) & 1;

	for (int i = 0; i < MAX_WAITS && __atomic_load_n(&globals->counting[old], __ATOMIC_SEQ_CST);
	     i++)
		g_usleep(WAIT_US);

	g_autoptr(GArray) keys = keys_of(environment, old);

	for (guint i = 0; i < keys->len; i++) {
		const uint8_t *key =
			(const uint8_t *)keys->data + (size_t)i * environment->key_size;
		struct key_head head;

		memcpy(&head, key, sizeof(head));

		struct summed summed = { head.tag, head.bucket, .key = key };

		if (!bpf_map_lookup_elem(environment->tallies, key, &summed.tally) &&
		    summed.tally.count && take)
			take(&summed, context);
		bpf_map_delete_elem(environment->tallies, key);
	}
}

void summing_unpack(const struct reader *site, const struct tally_key *key,
		    const struct summed *summed, struct reading *readings)
{
	const uint8_t *at = summed->key + sizeof(struct key_head);

	memset(readings, 0, site->reads->len * sizeof(*readings));
	for (guint i = 0; i < key->reads->len; i++) {
		struct reading *reading = &readings[g_array_index(key->reads, int, i)];
		struct key_part part;

		memcpy(&part, at, sizeof(part));
		at += sizeof(part);
		*reading = (struct reading){ part.status != STATUS_FAULT, part.status == STATUS_CUT,
					     .bytes = { at, part.size } };
		if (read_of(site, key, i)->kind == READ_NUMBER)
			memcpy(&reading->number, at, sizeof(reading->number));
		if (read_is_comm(read_of(site, key, i)))
			reading->bytes.size = strnlen((const char *)at, COMM_SIZE);
		at += room_for(read_of(site, key, i));
	}
}
