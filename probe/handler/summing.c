#include "probe/handler/summing.h"

#include "probe/bpf/operators.h"
#include "probe/handler/key_parts.h"
#include "probe/plan/ticket.h"

#include <bpf/bpf.h>
#include <string.h>

#define EXCHANGE_TRIES 4
#define WAIT_US 100
#define MAX_WAITS 10000

#define HEADER(field) ((int)offsetof(struct record_header, field))
#define TALLY(field) ((int)offsetof(struct tally, field))
#define NEW_TALLY COMPUTE_SAVED(4)

struct key_head {
	uint32_t tag, ticket;
	uint16_t bucket, cpu;
	uint8_t generation, unused[3];
};

unsigned summing_key_size(const struct reader *site, const struct tally_key *key)
{
	return key->reads ? key_parts_size(site, key->reads, sizeof(struct key_head)) : 0;
}

/* Leaves the value in R9, and its magnitude in R0. The bucket starts at the first of its sign. */
static void take_value(const struct emitter *emitter, const struct tally_key *key, label add)
{
	struct assembler *code = emitter->code;
	int bucket = offsetof(struct key_head, bucket);

	emit_store_number(code, 2, R8, bucket, TALLY_NO_VALUE);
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
		emit_alu_number(code, BPF_AND, R1, TALLY_NEGATIVE << TALLY_FINE_BITS);
		emit_store(code, 2, R8, bucket, R1);
	}
	emit_jump(code, add);
}

void summing_emit_key(const struct emitter *emitter, const struct tally_key *key, label add,
		      label record)
{
	struct assembler *code = emitter->code;

	emit_load(code, 4, R0, RECORD, HEADER(is_unsure));
	emit_branch_number(code, BPF_JNE, R0, 0, record);
	key_parts_emit(emitter, key->reads, sizeof(struct key_head), emitter->environment->key_size,
		       record);
	if (key->has_ticket && emitter->environment->has_tickets) {
		emit_load(code, 8, R0, RECORD, HEADER(ticket));
		emit_branch_number(code, BPF_JGT, R0, TICKET_MAX_SHARED, record);
		emit_store(code, 4, R8, offsetof(struct key_head, ticket), R0);
	}
	take_value(emitter, key, add);
}

/* As tally_bucket(), for the magnitude in R0. It counts the bits by halving, without a branch. */
static void finish_bucket(struct assembler *code)
{
	emit_alu(code, BPF_MOV, R4, R0);
	emit_constant(code, R3, 0);
	for (int32_t shift = 32; shift; shift /= 2) {
		emit_alu(code, BPF_MOV, R1, R0);
		emit_alu_number(code, BPF_RSH, R1, shift);
		emit_alu_number(code, BPF_NEG, R1, 0);
		emit_alu_number(code, BPF_ARSH, R1, 63);
		emit_alu_number(code, BPF_AND, R1, shift);
		emit_alu(code, BPF_RSH, R0, R1);
		emit_alu(code, BPF_ADD, R3, R1);
	}
	emit_constant(code, R1, 63);
	emit_alu(code, BPF_SUB, R1, R3);
	emit_alu(code, BPF_LSH, R4, R1);
	emit_alu_number(code, BPF_LSH, R4, 1);
	emit_alu_number(code, BPF_RSH, R4, 64 - TALLY_FINE_BITS);
	emit_alu(code, BPF_ADD, R3, R0);
	emit_alu_number(code, BPF_LSH, R3, TALLY_FINE_BITS);
	emit_alu(code, BPF_ADD, R3, R4);
	emit_load(code, 2, R1, R8, offsetof(struct key_head, bucket));
	emit_alu(code, BPF_ADD, R3, R1);
	emit_store(code, 2, R8, offsetof(struct key_head, bucket), R3);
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
	record_load_global(code, environment, R0, offsetof(struct globals, generation));
	emit_alu_number(code, BPF_AND, R0, 1);
}

static void look_up(struct assembler *code, const struct environment *environment)
{
	record_call_map(code, BPF_FUNC_map_lookup_elem, environment->tallies, R8, 0);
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
	emit_address(code, R3, FP, NEW_TALLY);
	emit_constant(code, R4, BPF_NOEXIST);
	record_call_map(code, BPF_FUNC_map_update_elem, environment->tallies, R8, 0);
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
	uint8_t key[KEY_PARTS_MAX_KEY];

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

		struct summed summed = { head.tag, head.bucket, head.ticket, .key = key };

		if (!bpf_map_lookup_elem(environment->tallies, key, &summed.tally) &&
		    summed.tally.count && take)
			take(&summed, context);
		bpf_map_delete_elem(environment->tallies, key);
	}
}

void summing_unpack(const struct reader *site, const struct tally_key *key,
		    const struct summed *summed, struct reading *readings)
{
	key_parts_unpack(site, key->reads, summed->key + sizeof(struct key_head), readings);
}
