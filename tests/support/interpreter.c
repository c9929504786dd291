/* The instructions are as RFC 9669 has them, and the helpers as bpf-helpers(7) does. */
#include "tests/support/interpreter.h"

#include <errno.h>
#include <string.h>

#define STACK_SIZE 512
/* In all that a program may not rely on. */
#define JUNK 0xa5a5a5a5a5a5a5a5

static void *pointer(uint64_t number)
{
	return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

static uint64_t calculate(unsigned operation, uint64_t left, uint64_t right)
{
	switch (operation) {
	case BPF_MOV:
		return right;
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_DIV:
		return right ? left / right : 0;
	case BPF_MOD:
		return right ? left % right : left;
	case BPF_OR:
		return left | right;
	case BPF_AND:
		return left & right;
	case BPF_XOR:
		return left ^ right;
	case BPF_NEG:
		return -left;
	case BPF_LSH:
		return left << (right & 63);
	case BPF_RSH:
		return left >> (right & 63);
	case BPF_ARSH:
		return (uint64_t)((int64_t)left >> (right & 63));
	default:
		g_error("no such operation: %#x", operation);
	}
}

static bool holds(unsigned condition, uint64_t left, uint64_t right)
{
	switch (condition) {
	case BPF_JA:
		return true;
	case BPF_JEQ:
		return left == right;
	case BPF_JNE:
		return left != right;
	case BPF_JSET:
		return left & right;
	case BPF_JGT:
		return left > right;
	case BPF_JGE:
		return left >= right;
	case BPF_JLT:
		return left < right;
	case BPF_JLE:
		return left <= right;
	case BPF_JSGT:
		return (int64_t)left > (int64_t)right;
	case BPF_JSGE:
		return (int64_t)left >= (int64_t)right;
	case BPF_JSLT:
		return (int64_t)left < (int64_t)right;
	case BPF_JSLE:
		return (int64_t)left <= (int64_t)right;
	default:
		g_error("no such condition: %#x", condition);
	}
}

static int64_t copy_string(const struct fake_hit *hit, char *to, uint64_t size, uint64_t from)
{
	for (uint64_t i = 0; i < size; i++) {
		if (!fake_hit_read(hit, from + i, to + i, 1)) {
			memset(to, 0, size);
			return -EFAULT;
		}
		if (!to[i] || i == size - 1) {
			to[i] = '\0';
			return (int64_t)i + 1;
		}
	}
	return 0;
}

static int64_t call(const struct interpreter *interpreter, int helper, const uint64_t *registers)
{
	const struct fake_hit *hit = interpreter->hit;

	switch (helper) {
	case BPF_FUNC_copy_from_user:
	case BPF_FUNC_probe_read_user:
		return fake_hit_read(hit, registers[R3], pointer(registers[R1]), registers[R2])
			       ? 0
			       : -EFAULT;
	case BPF_FUNC_probe_read_user_str:
		return copy_string(hit, pointer(registers[R1]), registers[R2], registers[R3]);
	case BPF_FUNC_map_lookup_elem:
		return (int64_t)registers[R1];
	case BPF_FUNC_get_current_pid_tgid:
		return (int64_t)hit->tgid << 32 | hit->tid;
	case BPF_FUNC_get_current_comm:
		memcpy(pointer(registers[R1]), hit->comm, registers[R2]);
		return 0;
	case BPF_FUNC_get_smp_processor_id:
		return hit->cpu;
	case BPF_FUNC_ktime_get_ns:
		return 1;
	case BPF_FUNC_ringbuf_query:
		return 0;
	case BPF_FUNC_ringbuf_output:
		g_byte_array_append(interpreter->output, pointer(registers[R2]), registers[R3]);
		return 0;
	default:
		g_error("no such helper: %d", helper);
	}
}

static void access_memory(const struct bpf_insn *insn, uint64_t *registers)
{
	unsigned width = BPF_SIZE(insn->code), class = BPF_CLASS(insn->code);
	size_t size = width == BPF_B ? 1 : width == BPF_H ? 2 : width == BPF_W ? 4 : 8;
	void *place =
		pointer(registers[class == BPF_LDX ? insn->src_reg : insn->dst_reg] + insn->off);
	uint64_t old = 0, given = class == BPF_ST ? (uint64_t)insn->imm : registers[insn->src_reg];

	g_assert_cmpuint((uintptr_t)place % size, ==, 0);
	memcpy(&old, place, size);
	if (class == BPF_LDX) {
		registers[insn->dst_reg] = old;
		return;
	}
	if (BPF_MODE(insn->code) == BPF_ATOMIC && insn->imm == BPF_XCHG)
		registers[insn->src_reg] = old;
	else if (BPF_MODE(insn->code) == BPF_ATOMIC)
		given = calculate(insn->imm, old, given);
	memcpy(place, &given, size);
}

static uint64_t wide_constant(const struct interpreter *interpreter, const struct bpf_insn *insn)
{
	uint64_t high = (uint32_t)insn[1].imm;

	return insn->src_reg ? (uintptr_t)interpreter->maps[insn->imm] + high
			     : high << 32 | (uint32_t)insn->imm;
}

void interpreter_run(const struct interpreter *interpreter, const struct assembler *code)
{
	uint64_t stack[STACK_SIZE / sizeof(uint64_t)], registers[FP + 1];

	memset(stack, (uint8_t)JUNK, sizeof(stack));
	memset(registers, (uint8_t)JUNK, sizeof(registers));
	registers[R1] = (uintptr_t)interpreter->hit->registers;
	registers[FP] = (uintptr_t)stack + sizeof(stack);
	for (guint at = 0; at < code->insns->len; at++) {
		const struct bpf_insn *insn = &g_array_index(code->insns, struct bpf_insn, at);
		unsigned class = BPF_CLASS(insn->code), operation = BPF_OP(insn->code);
		uint64_t *left = &registers[insn->dst_reg];
		uint64_t right = BPF_SRC(insn->code) == BPF_X ? registers[insn->src_reg]
							      : (uint64_t)insn->imm;

		if (class == BPF_ALU64) {
			*left = calculate(operation, *left, right);
		} else if (class == BPF_LD) {
			*left = wide_constant(interpreter, insn);
			at++;
		} else if (class != BPF_JMP) {
			g_assert_cmpuint(class, <=, BPF_STX);
			access_memory(insn, registers);
		} else if (operation == BPF_CALL) {
			registers[R0] = call(interpreter, insn->imm, registers);
			memset(&registers[R1], (uint8_t)JUNK, R5 * sizeof(registers[0]));
		} else if (operation == BPF_EXIT) {
			return;
		} else if (holds(operation, *left, right)) {
			at += insn->off;
		}
	}
	g_error("the program runs off its end");
}
