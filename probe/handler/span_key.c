#include "probe/handler/span_key.h"

#include "probe/bpf/reads.h"

#define WORD 8
/* While it hashes, R0 to R3 are the state. */
#define MESSAGE R4
#define SPARE R5
#define BYTES R8
#define SIZE R9

/* Copies the R2 bytes at R3 to `at`. */
static void copy(struct assembler *code, int at, enum bpf_func_id helper)
{
	emit_address(code, R1, BYTES, at);
	emit_call(code, helper);
}

/* Points R3 at its bytes, with their number in R2. The tests of those are for the verifier. */
static void find_bytes(const struct emitter *emitter, int number, label unknown)
{
	struct assembler *code = emitter->code;

	emit_load(code, 4, R2, RECORD, record_slot(number) + (int)offsetof(union slot, bytes.size));
	emit_branch_number(code, BPF_JGT, R2,
			   (int32_t)read_most_bytes(read_at(emitter->site, number)), unknown);
	emit_load(code, 4, R3, RECORD, record_slot(number));
	emit_branch_number(code, BPF_JGT, R3, (int32_t)emitter->environment->capacity, unknown);
	emit_alu(code, BPF_ADD, R3, RECORD);
}

/* Leaves its length in SIZE. */
static void gather_text(const struct emitter *emitter, const struct decoder *text, label unknown)
{
	struct assembler *code = emitter->code;
	bool is_comm = read_is_comm(read_at(emitter->site, text->read));

	if (is_comm) {
		record_identify_task(code);
		emit_address(code, R3, RECORD, offsetof(struct record_header, comm));
		emit_constant(code, R2, G_SIZEOF_MEMBER(struct record_header, comm));
	} else {
		find_bytes(emitter, text->read, unknown);
	}
	emit_alu(code, BPF_MOV, SIZE, R2);
	if (!is_comm && text->form != DECODE_TEXT_TO_NUL) {
		copy(code, 0, BPF_FUNC_probe_read_kernel);
		return;
	}
	emit_alu_number(code, BPF_ADD, R2, 1);
	copy(code, 0, BPF_FUNC_probe_read_kernel_str);
	emit_address(code, SIZE, R0, -1);
	emit_branch_number(code, BPF_JGT, SIZE, READ_MAX_BYTES, unknown);
}

/* Each read has the same room at every hit. */
static void gather_parts(const struct emitter *emitter, const GArray *reads, label unknown)
{
	struct assembler *code = emitter->code;
	int at = 0;

	for (guint i = 0; i < reads->len; i++) {
		int number = g_array_index(reads, int, i);
		const struct read *read = read_at(emitter->site, number);

		if (read->kind == READ_NUMBER) {
			record_copy_words(code, BYTES, at, RECORD, record_slot(number), WORD);
		} else {
			find_bytes(emitter, number, unknown);
			copy(code, at, BPF_FUNC_probe_read_kernel);
		}
		at += read->kind == READ_NUMBER ? WORD : (int)read_most_bytes(read);
		at = (at + WORD - 1) & -WORD;
	}
	emit_constant(code, SIZE, at);
}

static void rotate(struct assembler *code, enum bpf_register word, int distance)
{
	emit_alu(code, BPF_MOV, SPARE, word);
	emit_alu_number(code, BPF_RSH, SPARE, 64 - distance);
	emit_alu_number(code, BPF_LSH, word, distance);
	emit_alu(code, BPF_OR, word, SPARE);
}

static void mix(struct assembler *code, enum bpf_register sum, enum bpf_register word, int distance)
{
	emit_alu(code, BPF_ADD, sum, word);
	rotate(code, word, distance);
	emit_alu(code, BPF_XOR, word, sum);
}

static void sip_round(struct assembler *code)
{
	mix(code, R0, R1, 13);
	rotate(code, R0, 32);
	mix(code, R2, R3, 16);
	mix(code, R0, R3, 21);
	mix(code, R2, R1, 17);
	rotate(code, R2, 32);
}

static void absorb(struct assembler *code)
{
	emit_alu(code, BPF_XOR, R3, MESSAGE);
	sip_round(code);
	emit_alu(code, BPF_XOR, R0, MESSAGE);
}

static void squeeze(struct assembler *code, enum bpf_register marked, int32_t mark, int to)
{
	emit_alu_number(code, BPF_XOR, marked, mark);
	for (int i = 0; i < 3; i++)
		sip_round(code);
	emit_alu(code, BPF_MOV, MESSAGE, R0);
	for (enum bpf_register word = R1; word <= R3; word++)
		emit_alu(code, BPF_XOR, MESSAGE, word);
	emit_store(code, WORD, RECORD, to, MESSAGE);
}

/* The length comes first and the words from the last, so that one register does for both. */
static void hash(struct assembler *code, const uint64_t *secret, unsigned most)
{
	label next = assembler_label(code), done = assembler_label(code);

	for (enum bpf_register word = R0; word <= R3; word++)
		emit_constant(code, word, secret[word]);
	emit_alu(code, BPF_MOV, MESSAGE, SIZE);
	absorb(code);
	emit_alu_number(code, BPF_AND, SIZE, -WORD);

	guint start = code->insns->len;

	assembler_place(code, next);
	emit_alu(code, BPF_MOV, MESSAGE, BYTES);
	emit_alu(code, BPF_ADD, MESSAGE, SIZE);
	emit_load(code, WORD, MESSAGE, MESSAGE, 0);
	absorb(code);
	emit_branch_number(code, BPF_JLT, SIZE, WORD, done);
	emit_alu_number(code, BPF_SUB, SIZE, WORD);
	emit_jump(code, next);
	code->loop_steps += MAX((code->insns->len - start) * (most / WORD), ASSEMBLER_LOOP_STEPS);
	assembler_place(code, done);
	squeeze(code, R2, 0xee, RECORD_BEFORE(span_key[0]));
	squeeze(code, R1, 0xdd, RECORD_BEFORE(span_key[1]));
}

void span_key_emit(const struct emitter *emitter, const struct decoder *key, label unknown)
{
	struct assembler *code = emitter->code;
	g_autoptr(GArray) reads = g_array_new(false, false, sizeof(int));
	unsigned most = 0;

	decoder_collect_reads(key, reads);
	emit_store_number(code, 4, RECORD, offsetof(struct record_header, size),
			  (int32_t)record_fixed_size(emitter->site));
	for (guint i = 0; i < reads->len; i++) {
		int number = g_array_index(reads, int, i);
		const struct read *read = read_at(emitter->site, number);

		most += (read_most_bytes(read) + WORD - 1) & -WORD;
		if (read_is_comm(read))
			continue;
		reads_emit(emitter, read, number, NULL);
		emit_load(code, 1, R0, RECORD, record_status(emitter->site, number));
		emit_branch_number(code, BPF_JNE, R0, 0, unknown);
	}
	emit_address(code, BYTES, RECORD, record_key(emitter->environment));
	if (decoder_is_one_text(key)) {
		gather_text(emitter, key, unknown);
	} else {
		for (unsigned at = 0; at < most; at += WORD)
			emit_store_number(code, WORD, BYTES, (int)at, 0);
		gather_parts(emitter, reads, unknown);
	}
	emit_alu(code, BPF_MOV, R0, BYTES);
	emit_alu(code, BPF_ADD, R0, SIZE);
	for (int at = 0; at < WORD; at++)
		emit_store_number(code, 1, R0, at, 0);
	hash(code, emitter->environment->secret, most);
	span_key_recall(code);
}

void span_key_recall(struct assembler *code)
{
	record_copy_words(code, FP, NOTE_KEY(position), RECORD, RECORD_BEFORE(span_key), 2 * WORD);
}
