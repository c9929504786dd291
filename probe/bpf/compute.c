#include "probe/bpf/compute.h"

#include "probe/bpf/cpu_clock.h"
#include "probe/bpf/operators.h"
#include "probe/bpf/reals.h"
#include "probe/bpf/vectors.h"
#include "probe/plan/regs.h"

#define LOADED (-8)
#define FIRST_TEMPORARY 3
#define MAX_DEPTH 48
/* A C library's record of a thread is smaller than two to the power of this. */
#define THREAD_RECORD_BITS 12

#define unsupported(error, ...) fail_as(FAILURE_UNSUPPORTED, error, __VA_ARGS__)

static bool is_user(const struct emitter *emitter)
{
	return emitter->site->where.binary->kind == BINARY_USER;
}

/* In the kernel, the oldest helper tells a program's memory from the kernel's by the address. */
enum bpf_func_id compute_copier(const struct emitter *emitter, bool in_user_memory)
{
	return is_user(emitter) || in_user_memory ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read;
}

bool compute_can_page_in(const struct emitter *emitter)
{
	return is_user(emitter) && emitter->environment->can_sleep && !emitter->is_first_try &&
	       !emitter->site->watched_size;
}

void compute_copy_word(const struct emitter *emitter, bool in_user_memory)
{
	if (!compute_can_page_in(emitter))
		emit_call(emitter->code, compute_copier(emitter, in_user_memory));
	else if (!emitter->is_resident && paging_needs_function(emitter->environment))
		emit_call_function(emitter->code);
	else
		emit_call(emitter->code, BPF_FUNC_copy_from_user);
}

static bool named_register(const struct emitter *emitter, const char *name, GError **error)
{
	int position =
		regs_position(emitter->environment->kernel->kernel_registers.frame_order, name);

	if (position < 0)
		return unsupported(error, "is one that only the kernel's own fetches can find");
	emit_load(emitter->code, emitter->site->where.binary->machine->word_size, R0, CONTEXT,
		  8 * position);
	return true;
}

static bool numbered_register(const struct emitter *emitter, uint64_t number, unsigned depth,
			      GError **error)
{
	const struct machine *machine = emitter->site->where.binary->machine;
	g_autofree char *name = regs_name(machine, number);

	if (name)
		return named_register(emitter, name + 1, error);
	if (!is_user(emitter))
		return fail(error, "is in a floating-point register that no probe can read");
	if (!vectors_check(emitter->environment, machine, number, error))
		return false;
	vectors_emit_read(emitter->code, emitter->environment, number, COMPUTE_SAVED((int)depth));
	return true;
}

/* A uprobe sees its own address in the program counter, which tells where the file is loaded. */
static bool static_address(const struct emitter *emitter, uint64_t address, GError **error)
{
	const struct lowering *where = &emitter->site->where;

	if (!is_user(emitter) && !read_kernel_address(emitter->site, address, &address, error))
		return false;
	if (!is_user(emitter) || where->binary->file->header.e_type == ET_EXEC) {
		emit_constant(emitter->code, R0, address);
		return true;
	}
	if (emitter->site->watched_size) {
		emit_load(emitter->code, 8, R0, FP, COMPUTE_WATCH_BIAS);
		emit_constant(emitter->code, R1, address);
		emit_alu(emitter->code, BPF_ADD, R0, R1);
		return true;
	}
	if (where->is_return)
		return unsupported(
			error,
			"is a global of a relocatable binary, which a return probe cannot find");
	if (!named_register(emitter, where->binary->machine->kernel_registers.program_counter,
			    error))
		return false;
	emit_constant(emitter->code, R1, address - where->address);
	emit_alu(emitter->code, BPF_ADD, R0, R1);
	return true;
}

/*
 * From the address in R0. The machines that have BPF here are little-endian. A helper fills all the
 * bytes that it is asked for, even if it fails.
 */
static void begin_load(struct assembler *code, unsigned size, bool is_by_helper)
{
	emit_alu(code, BPF_MOV, R3, R0);
	if (size < sizeof(uint64_t) || !is_by_helper)
		emit_store_number(code, 8, FP, LOADED, 0);
	emit_address(code, R1, FP, LOADED);
	emit_constant(code, R2, size);
}

static void end_load(struct assembler *code)
{
	emit_alu(code, BPF_OR, FAULT, R0);
	emit_load(code, 8, R0, FP, LOADED);
}

static void load_from_task(struct assembler *code, int offset)
{
	emit_call(code, BPF_FUNC_get_current_task);
	emit_alu_number(code, BPF_ADD, R0, offset);
	begin_load(code, 8, true);
	emit_call(code, BPF_FUNC_probe_read_kernel);
	end_load(code);
}

/*
 * On aarch64, until a new program is first switched out, its task has the thread pointer of the one
 * before exec(). But exec() does clear the list of robust futexes, whose head glibc then keeps just
 * below the true pointer. A pointer that is not near it is a failed read. A thread without a list,
 * as under musl, cannot be checked.
 */
static void check_thread_pointer(struct assembler *code, struct task_offsets offsets,
				 unsigned depth)
{
	load_from_task(code, offsets.robust_list);
	emit_store(code, 8, FP, COMPUTE_SAVED((int)depth), R0);
	load_from_task(code, offsets.thread_pointer);
	emit_load(code, 8, R1, FP, COMPUTE_SAVED((int)depth));
	emit_alu(code, BPF_SUB, R0, R1);
	emit_alu_number(code, BPF_RSH, R0, THREAD_RECORD_BITS);
	operators_truth(code, R1, R2);
	emit_alu(code, BPF_MUL, R0, R1);
	emit_alu(code, BPF_OR, FAULT, R0);
}

static void of_span(struct assembler *code, enum value_context which)
{
	int position = (int)(which - CONTEXT_SPAN_KEPT);

	if (which == CONTEXT_SPAN_DURATION) {
		emit_load(code, 8, R0, FP, COMPUTE_SPAN(time));
		return;
	}
	emit_load(code, 8, R0, FP, COMPUTE_SPAN(faults));
	if (which == CONTEXT_SPAN_TAG) {
		emit_alu_number(code, BPF_RSH, R0, 32);
		return;
	}
	emit_alu_number(code, BPF_AND, R0, 1 << position);
	emit_alu(code, BPF_OR, FAULT, R0);
	emit_load(code, 8, R0, FP, COMPUTE_SPAN(numbers) + 8 * position);
}

static void of_watchpoint(struct assembler *code, const struct environment *environment,
			  enum value_context which)
{
	bool is_old = which == CONTEXT_WATCH_OLD;

	if (which == CONTEXT_WATCH_PC) {
		emit_load(code, 8, R0, CONTEXT,
			  record_register(environment,
					  environment->kernel->kernel_registers.program_counter));
		return;
	}
	emit_load(code, 8, R0, FP, COMPUTE_WATCH_FAULTS);
	emit_alu_number(code, BPF_AND, R0,
			is_old ? COMPUTE_WATCH_LACKS_OLD : COMPUTE_WATCH_LACKS_NEW);
	emit_alu(code, BPF_OR, FAULT, R0);
	emit_load(code, 8, R0, FP, is_old ? COMPUTE_WATCH_OLD : COMPUTE_WATCH_NEW);
}

static bool context(const struct emitter *emitter, enum value_context which, unsigned depth,
		    GError **error)
{
	const struct environment *environment = emitter->environment;

	if (which == CONTEXT_TIME || which == CONTEXT_CLAIM) {
		emit_load(emitter->code, 8, R0, FP,
			  which == CONTEXT_TIME ? COMPUTE_NOW : COMPUTE_CLAIM);
		return true;
	}
	if (which >= CONTEXT_SPAN_DURATION) {
		of_span(emitter->code, which);
		return true;
	}
	if (which >= CONTEXT_WATCH_OLD) {
		of_watchpoint(emitter->code, environment, which);
		return true;
	}
	if (which == CONTEXT_CPU_TIME)
		return cpu_clock_emit_read(emitter->code, environment,
					   COMPUTE_SAVED((int)depth + 1), LOADED, error);
	if (which == CONTEXT_CPU) {
		emit_call(emitter->code, BPF_FUNC_get_smp_processor_id);
		return true;
	}
	if (which == CONTEXT_THREAD_ID || which == CONTEXT_PROCESS_ID) {
		if (environment->pid_namespace.inode) {
			record_local_numbers(emitter->code, environment, FP, LOADED);
			end_load(emitter->code);
		} else {
			emit_call(emitter->code, BPF_FUNC_get_current_pid_tgid);
		}
		operators_cut_bits(emitter->code, R0, which == CONTEXT_PROCESS_ID ? 32 : 0, 32,
				   false);
		return true;
	}
	if (which == CONTEXT_USER_ID) {
		emit_call(emitter->code, BPF_FUNC_get_current_uid_gid);
		operators_cut_bits(emitter->code, R0, 0, 32, false);
		return true;
	}
	if (which == CONTEXT_CGROUP) {
		emit_call(emitter->code, BPF_FUNC_get_current_cgroup_id);
		return true;
	}
	if (which == CONTEXT_TASK) {
		emit_call(emitter->code, BPF_FUNC_get_current_task);
		return true;
	}

	struct task_offsets offsets =
		which == CONTEXT_THREAD_POINTER
			? environment->task_offsets(environment->kernel)
			: (struct task_offsets){ .thread_pointer = -1, .robust_list = -1 };
	bool may_be_stale = environment->kernel->tls.is_saved_late;

	if (offsets.thread_pointer < 0 || (may_be_stale && offsets.robust_list < 0))
		return fail(
			error,
			"is thread-local, and this kernel has no BTF to say where it keeps a thread's pointer");
	if (may_be_stale)
		check_thread_pointer(emitter->code, offsets, depth);
	load_from_task(emitter->code, offsets.thread_pointer);
	return true;
}

static bool kept_number(const struct emitter *emitter, const struct value *value, GError **error)
{
	int position = read_kept_position(emitter->site->kept, value);

	if (position < 0)
		return fail(error, "needs more of the function's entry than that keeps");
	emit_load(emitter->code, 8, R0, FP, COMPUTE_NOTE_FAULTS);
	emit_alu_number(emitter->code, BPF_AND, R0, 1 << position);
	emit_alu(emitter->code, BPF_OR, FAULT, R0);
	emit_load(emitter->code, 8, R0, FP, COMPUTE_KEPT(position));
	return true;
}

/* The verifier allows little arithmetic on the context, and none is needed to make it a number. */
static void event_address(struct assembler *code)
{
	emit_store(code, 8, FP, LOADED, CONTEXT);
	emit_address(code, R1, FP, LOADED);
	emit_constant(code, R2, sizeof(uint64_t));
	emit_alu(code, BPF_MOV, R3, R1);
	emit_call(code, BPF_FUNC_probe_read_kernel);
	end_load(code);
}

/* At a tracepoint the context is its record. A dynamic field has a size and an offset of 16 bits.
 */
static bool event_field(const struct emitter *emitter, const struct value *name, GError **error)
{
	struct assembler *code = emitter->code;
	struct layout_field field = read_field(emitter->site, name);
	unsigned stride = layout_stride(field);
	int offset = (int)field.offset;

	if ((!stride || field.is_dynamic) && field.offset % field.size)
		return unsupported(error, "is not aligned in the event's record");
	if (!stride) {
		emit_load(code, field.size, R0, CONTEXT, offset);
	} else if (*name->reason == READ_COUNT_MARK && field.is_dynamic) {
		emit_load(code, 2, R0, CONTEXT, offset + 2);
		emit_alu_number(code, BPF_DIV, R0, (int32_t)stride);
	} else if (*name->reason == READ_COUNT_MARK) {
		emit_constant(code, R0, field.size / stride);
	} else {
		event_address(code);
		if (field.is_dynamic) {
			emit_load(code, 2, R1, CONTEXT, offset);
			emit_alu(code, BPF_ADD, R0, R1);
			offset = field.is_relative ? offset + (int)field.size : 0;
		}
		emit_alu_number(code, BPF_ADD, R0, offset);
	}
	return true;
}

static bool compute(const struct emitter *emitter, const struct value *value, unsigned size,
		    unsigned depth, GError **error);

static bool register_at_site(const struct emitter *emitter, uint64_t number, unsigned depth,
			     GError **error)
{
	const struct shortcut *shortcut = emitter->is_at_probe ? NULL : emitter->site->shortcut;
	struct emitter here = *emitter;

	if (!shortcut || number >= SHORTCUT_REGISTERS || !shortcut->registers[number])
		return numbered_register(emitter, number, depth, error);
	here.is_at_probe = here.is_resident = true;
	return compute(&here, shortcut->registers[number], sizeof(uint64_t), depth, error);
}

/* Whether it loads the return address, at a call that has yet to push that. */
static bool is_yet_to_be_pushed(const struct emitter *emitter, const struct value *load)
{
	const struct reader *site = emitter->site;

	return site->shortcut && site->shortcut->return_address &&
	       load->left->kind == VALUE_REGISTER &&
	       load->left->number == site->where.binary->machine->stack_pointer;
}

static bool address_at(const struct emitter *emitter, const struct value *value, unsigned depth,
		       GError **error)
{
	unsigned word = emitter->site->where.binary->machine->word_size;

	if (!compute(emitter, value, word, depth, error))
		return false;
	operators_extend(emitter->code, R0, word, false);
	return true;
}

/* The right side is always computed, but it and its faults are masked out. */
static bool only_if(const struct emitter *emitter, const struct value *value, unsigned depth,
		    GError **error)
{
	struct assembler *code = emitter->code;

	if (!compute(emitter, value->left, 8, depth, error))
		return false;
	operators_truth(code, R0, R1);
	emit_store(code, 8, FP, COMPUTE_SAVED((int)depth), R0);
	emit_store(code, 8, FP, COMPUTE_SAVED((int)depth + 1), FAULT);
	if (!compute(emitter, value->right, 8, depth + 2, error))
		return false;
	emit_load(code, 8, R1, FP, COMPUTE_SAVED((int)depth));
	emit_alu(code, BPF_MUL, R0, R1);
	emit_alu(code, BPF_MUL, FAULT, R1);
	emit_load(code, 8, R1, FP, COMPUTE_SAVED((int)depth + 1));
	emit_alu(code, BPF_OR, FAULT, R1);
	return true;
}

/*
 * For each operand of a chain of `logic`, sets bit 0 of slot `depth` if that decides the chain, and
 * bit 1 if it cannot be read.
 */
static bool gather_truths(const struct emitter *emitter, const struct value *value,
			  enum value_operation logic, unsigned depth, GError **error)
{
	struct assembler *code = emitter->code;

	if (value_is_operation(value, logic))
		return gather_truths(emitter, value->left, logic, depth, error) &&
		       gather_truths(emitter, value->right, logic, depth, error);
	emit_constant(code, FAULT, 0);
	if (!compute(emitter, value, 8, depth + 1, error))
		return false;
	emit_alu_number(code, BPF_XOR, R0, logic == OP_BOTH);
	operators_truth(code, FAULT, R1);
	emit_alu(code, BPF_OR, R0, FAULT);
	emit_alu(code, BPF_ADD, R0, FAULT);
	emit_load(code, 8, R1, FP, COMPUTE_SAVED((int)depth));
	emit_alu(code, BPF_OR, R0, R1);
	emit_store(code, 8, FP, COMPUTE_SAVED((int)depth), R0);
	return true;
}

static bool logic(const struct emitter *emitter, const struct value *value, unsigned depth,
		  GError **error)
{
	struct assembler *code = emitter->code;

	emit_store(code, 8, FP, COMPUTE_SAVED((int)depth), FAULT);
	emit_constant(code, R0, 0);
	emit_store(code, 8, FP, COMPUTE_SAVED((int)depth + 1), R0);
	if (!gather_truths(emitter, value, value->operation, depth + 1, error))
		return false;
	/* It fails if only bit 1 is set. */
	emit_alu(code, BPF_MOV, R1, R0);
	emit_alu_number(code, BPF_RSH, R1, 1);
	emit_alu_number(code, BPF_AND, R0, 1);
	emit_alu(code, BPF_OR, R1, R0);
	emit_alu(code, BPF_XOR, R1, R0);
	emit_load(code, 8, FAULT, FP, COMPUTE_SAVED((int)depth));
	emit_alu(code, BPF_OR, FAULT, R1);
	emit_alu_number(code, BPF_XOR, R0, value->operation == OP_BOTH);
	return true;
}

static bool input(const struct emitter *emitter, const struct value *value, unsigned depth,
		  GError **error)
{
	int number = ((const struct decoder *)emitter->inputs->pdata[value->number])->read;
	const struct read *read = read_at(emitter->site, number);

	if (emitter->has_record) {
		emit_load(emitter->code, 1, R0, RECORD, record_status(emitter->site, number));
		emit_alu(emitter->code, BPF_OR, FAULT, R0);
		emit_load(emitter->code, 8, R0, RECORD, record_slot(number));
		return true;
	}
	if (!compute(emitter, read->value, read->size, depth, error))
		return false;
	operators_extend(emitter->code, R0, read->size, read->is_signed);
	return true;
}

static bool operation(const struct emitter *emitter, const struct value *value, unsigned depth,
		      GError **error)
{
	if (value->operation == OP_IF)
		return only_if(emitter, value, depth, error);
	if (value->operation == OP_BOTH || value->operation == OP_EITHER)
		return logic(emitter, value, depth, error);
	if (!compute(emitter, value->left, 8, depth, error))
		return false;

	bool is_real = value->operation >= OP_REAL_EQUAL;

	if (value->right->kind == VALUE_CONSTANT && !is_real) {
		operators_apply_constant(emitter->code, value->operation, value->right->number);
		return true;
	}
	if (value->right->kind == VALUE_CONSTANT) {
		emit_constant(emitter->code, R1, value->right->number);
	} else if (value->right->kind == VALUE_CURSOR) {
		emit_load(emitter->code, 8, R1, RECORD, record_cursor(value->right->number));
	} else {
		emit_store(emitter->code, 8, FP, COMPUTE_SAVED((int)depth), R0);
		if (!compute(emitter, value->right, 8, depth + 1, error))
			return false;
		emit_alu(emitter->code, BPF_MOV, R1, R0);
		emit_load(emitter->code, 8, R0, FP, COMPUTE_SAVED((int)depth));
	}
	if (is_real)
		reals_apply(emitter->code, value->operation, COMPUTE_SAVED((int)depth));
	else
		operators_apply(emitter->code, value->operation);
	return true;
}

static bool join_pieces(const struct emitter *emitter, const GArray *pieces, unsigned size,
			unsigned depth, GError **error)
{
	struct assembler *code = emitter->code;
	unsigned start = 0;

	emit_constant(code, R0, 0);
	for (guint i = 0; i < pieces->len && start < 8 * size; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);
		unsigned width = MIN(piece->bit_size, 8 * size - start);

		if (!width)
			continue;
		emit_store(code, 8, FP, COMPUTE_SAVED((int)depth), R0);
		if (!compute(emitter, piece->value, 8, depth + 1, error))
			return false;
		operators_cut_bits(code, R0, 0, width, false);
		emit_alu_number(code, BPF_LSH, R0, (int32_t)start);
		emit_load(code, 8, R1, FP, COMPUTE_SAVED((int)depth));
		emit_alu(code, BPF_OR, R0, R1);
		start += width;
	}
	return start == 8 * size || fail(error, "is partly optimised out");
}

static bool compute(const struct emitter *emitter, const struct value *value, unsigned size,
		    unsigned depth, GError **error)
{
	if (depth > MAX_DEPTH ||
	    ((emitter->site->kept || emitter->site->has_span || emitter->site->watched_size) &&
	     COMPUTE_SAVED((int)depth + 1) < COMPUTE_KEPT(READ_MAX_KEPT)))
		return unsupported(error, "is computed in more steps than BPF has room for");
	switch (value->kind) {
	case VALUE_CONSTANT:
		emit_constant(emitter->code, R0, value->number);
		return true;
	case VALUE_REGISTER:
		return register_at_site(emitter, value->number, depth, error);
	case VALUE_KERNEL_NAME:
		if (emitter->site->layout)
			return event_field(emitter, value, error);
		return named_register(emitter, value->reason[0] == '%' ? value->reason + 1 : "",
				      error);
	case VALUE_ADDRESS:
		return static_address(emitter, value->number, error);
	case VALUE_CONTEXT:
		return context(emitter, value->number, depth, error);
	case VALUE_CURSOR:
		emit_load(emitter->code, 8, R0, RECORD, record_cursor(value->number));
		return true;
	case VALUE_AT_ENTRY:
		return kept_number(emitter, value, error);
	case VALUE_INPUT:
		return input(emitter, value, depth, error);
	case VALUE_LOAD:
		if (is_yet_to_be_pushed(emitter, value))
			return static_address(emitter, emitter->site->shortcut->return_address,
					      error);
		if (!address_at(emitter, value->left, depth, error))
			return false;
		begin_load(emitter->code, MIN(value->size ?: size, size),
			   !compute_can_page_in(emitter));
		compute_copy_word(emitter, value->in_user_memory);
		end_load(emitter->code);
		return true;
	case VALUE_OPERATION:
		return operation(emitter, value, depth, error);
	case VALUE_BITS:
		if (!compute(emitter, value->left, 8, depth, error))
			return false;
		operators_cut_bits(emitter->code, R0, value->number, value->size, value->is_signed);
		return true;
	case VALUE_PIECES:
		return join_pieces(emitter, value->pieces,
				   value->type && value->type->size ? MIN(size, value->type->size)
								    : size,
				   depth, error);
	default:
		return fail(error, "%s",
			    value->reason ?: "points to something that has no address");
	}
}

bool compute_value(const struct emitter *emitter, const struct value *value, unsigned size,
		   GError **error)
{
	return compute(emitter, value, size, FIRST_TEMPORARY, error);
}

bool compute_address(const struct emitter *emitter, const struct value *value, GError **error)
{
	return address_at(emitter, value, FIRST_TEMPORARY, error);
}
