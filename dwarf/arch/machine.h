/*
 * What differs between processors, as one table for each. The table follows from a file's header,
 * so any build of probe reads any file. To add a processor, write a file like riscv64.c, and list
 * its table in processors.c. Whatever it leaves at zero is then refused, or done without.
 *
 * Registers are DWARF's numbers throughout.
 */
#pragma once

#include "dwarf/arch/effects.h"
#include "dwarf/arch/insn.h"

#define MACHINE_MAX_ARGUMENT_REGISTERS 8
#define MACHINE_FLOAT_ARGUMENTS 8

/* The kernel's names for the registers that a probe can read, from its regoffset_table. */
struct register_names {
	const char *const *names;
	unsigned name_count;
	unsigned count; /* with those that go by `prefix` and their number */
	const char *prefix, *other_prefix;
	const char *program_counter; /* NULL where the kernel offers none */
	const char *others; /* that have no number here, between spaces */
	/* The names in the order of struct pt_regs, and of a perf sample of `perf_mask`. Or NULL.
	 */
	const char *frame_order, *perf_order;
	uint64_t perf_mask;
};

/* Mnemonics by what they do to the flow of control, as lists for insn_is_listed(). */
struct mnemonics {
	const char *prefixes, *returns, *calls, *jumps, *stops, *branches, *not_branches;
	const char *exclusive_loads, *exclusive_stores, *system_calls, *repeatable;
};

/* A call, as far as the calling convention needs to know it. */
struct signature {
	struct type *result;
	struct type *const *parameters;
	size_t count;
	bool is_kernel;
	bool is_from_llvm; /* which before version 18 passes 128-bit integers in a way of its own */
};

struct machine {
	const char *name;
	const char *uts_pattern; /* a glob for what uname(2) calls it */
	const char *
		wide_kernel; /* of a 32-bit one, what uname(2) calls the kernel that also runs it */
	unsigned elf_machine;
	unsigned word_size;
	bool big_endian;
	/* No program has an address from here up, nor the kernel one below minus this. Or 0. */
	uint64_t user_end;

	/* Registers and frames. */
	struct register_names kernel_registers;
	unsigned stack_pointer;
	unsigned frame_pointer; /* heads a chain of saved frame pointers and return addresses; or 0
				 */
	unsigned link_register; /* where a call leaves the return address; or 0 */
	unsigned entry_cfa_offset; /* the CFA less the stack pointer, at a function's entry */
	bool pushes_return_address; /* a call does, to the word below the CFA */
	bool has_cfi_in_epilogues; /* so the unwind tables are true at every instruction */
	/* The code that a signal handler returns to, and the registers that the kernel has saved.
	 */
	struct {
		struct bytes code; /* empty where that is left to the unwind tables */
		unsigned offset; /* of the first, from the stack pointer */
		unsigned count; /* the last is the program counter */
		const uint8_t *order; /* their numbers; NULL if they count up from 0 */
		unsigned stack_offset; /* of the stack_t that describes the alternate stack */
	} signal_frame;

	/* The C calling convention. Both operations return NULL where it does not tell. */
	unsigned return_register;
	uint32_t preserved_registers; /* callee-saved, a bit for each; without the stack pointer */
	unsigned argument_count;
	uint8_t arguments[MACHINE_MAX_ARGUMENT_REGISTERS];
	unsigned second_return_register; /* or 0 */
	unsigned result_address_register; /* for a result in memory, unless that takes the first
					     argument's */
	unsigned first_float_register; /* the first vector register, and argument; or 0 */
	unsigned upper_float_register; /* the seventeenth */
	bool has_parameter_save_area; /* in the caller's frame, for the callee to fill */
	struct value *(*place_parameter)(const struct machine *machine,
					 const struct signature *call); /* its last */
	struct value *(*place_object_result)(const struct machine *machine, struct type *result);
	/* Whether this is where a variadic function's prologue asks which registers to save. */
	bool (*tests_vector_count)(struct bytes code);

	/* Go's calling convention: see go_abi.h. Left at zero, Go's own table is not read either.
	 */
	struct {
		struct bytes integers; /* the registers for arguments and results, in order */
		unsigned float_count;
		unsigned goroutine; /* the register that points to the runtime's `g` */
		const char *thread_variable; /* that does so too, where there is code in C */
		int thread_offset; /* of its like from the thread pointer, where there is none; or 0
				    */
		unsigned arguments_offset; /* from the CFA, of those on the stack */
		unsigned return_column; /* in the call-frame information */
	} go;

	/* Symbols and linking. */
	bool has_thumb_bit; /* the low bit of a function's address chooses the instruction set */
	bool has_function_descriptors; /* a function's symbol may point into .opd */
	unsigned (*local_entry)(unsigned st_other);
	unsigned relative_relocation; /* the type that adds the load bias to an addend */
	unsigned ifunc_relocation; /* the type whose addend is the resolver of an IFUNC; or 0 */
	/* The GOT slot that the PLT stub at `address` jumps through, or 0. */
	uint64_t (*plt_slot)(struct bytes stub, uint64_t address);

	/* Thread-local storage. Left at zero, such variables are unavailable. */
	struct {
		const char *task_member; /* where Linux keeps a thread's pointer, in struct
					    task_struct */
		bool is_below; /* the program's block ends at that pointer (variant II), or follows
				  it */
		unsigned reserved; /* bytes between the two, where it follows */
		unsigned dtv_offset; /* from it, of the pointer to glibc's table of blocks */
		unsigned offset_relocation, module_relocation, descriptor_relocation;
		bool is_saved_late; /* a program sets the pointer by itself, and Linux sees that at
				       the next context switch */
	} tls;

	/* Instructions. */
	struct {
		bool is_known, is_att;
		int arch, mode;
	} capstone;
	const char *objdump_name;
	unsigned insn_size; /* 0 unless all have one size */
	/* The text of one that capstone does not know, but is too common to leave to objdump. Or
	 * NULL. */
	const char *(*spell_unknown)(struct bytes code);
	struct mnemonics mnemonics;
	/* Refines what the mnemonics say, and fills in what the instruction reads and writes. */
	void (*classify)(const struct machine *machine, const char *mnemonic, const char *operands,
			 struct insn *insn);
	/* Of an instruction that has been classified. May be NULL. */
	void (*find_effects)(const struct machine *machine, const char *mnemonic,
			     char *const *operands, const struct insn *insn,
			     struct effects *effects);
	bool finds_all_returns; /* FLOW_RETURN and tail calls are told from other jumps */
	bool finds_all_references; /* `reference` and `loads_pointer` are filled in */
	bool finds_reads; /* `read` is */
	/* If `code` could start with a call or jump: its target, or the GOT slot with that. Else 0.
	 */
	uint64_t (*branch_target)(struct bytes code, uint64_t address);
	/* Whether four bytes after this one may be the distance to an address that is taken. May be
	 * NULL. */
	bool (*may_take_address)(uint8_t before);
	/* Not 0 when the conditional jump that `code` starts with is taken. Both may give NULL. */
	struct value *(*branch_condition)(struct bytes code);
	/* Where the indirect jump or call at `address` goes. */
	struct value *(*jump_destination)(const struct machine *machine, struct bytes code,
					  uint64_t address);
	/* Whether any bytes of `code`, taken for an instruction, would jump to `target`. */
	bool (*may_jump_to)(struct bytes code, uint64_t address, uint64_t target);

	/* Probes. An obstacle says why none can sit on the instruction, completing "it ...". */
	const char *(*uprobe_obstacle)(const struct machine *machine, struct bytes code);
	const char *(*kprobe_obstacle)(const struct machine *machine, struct bytes code);
	/* Whether each kernel that probe runs on emulates it under a uprobe. May be NULL. */
	bool (*uprobe_is_emulated)(struct bytes code);
	/* Whether some kernels turn a uprobe on this nop into a call: see placement.c. */
	bool (*uprobe_may_push)(struct bytes code);
	unsigned kprobe_pc_excess; /* how far past its instruction a kprobe sees the program counter
				    */
	unsigned landing_pad_size; /* of what may open a function, and a kprobe there is moved past
				    */
	bool watches_before_write; /* a watchpoint traps then, and not after it */
	bool has_relative_patch_tables; /* in its kernel: see kernel_patched.c */
	bool (*opens_with_ftrace)(struct bytes code);

	/* The operands of SDT markers, in the assembler's syntax. */
	struct bytes marker_nop; /* empty where it is not checked */
	bool marks_immediates; /* with `$`, so that a bare number is an address */
	bool has_bare_registers; /* which then cannot be told from numbers */
	/* NULL for a register that no probe can read. */
	struct value *(*register_operand)(const struct machine *machine, const char *text);
};

/* An unsigned number of up to 8 bytes, in the machine's byte order. */
uint64_t machine_read(const struct machine *machine, const uint8_t *bytes, size_t size);
/* Which of the 32 vector registers that is; or -1. */
int machine_vector(const struct machine *machine, uint64_t reg);
/* Whether the register has its bit in the one of the two sets that is of its kind. */
bool machine_is_among(const struct machine *machine, uint64_t reg, uint32_t general,
		      uint32_t vectors);
bool machine_may_write(const struct machine *machine, const struct insn *insn, uint64_t reg);
/* An instruction that is not understood, or a call, is no evidence of anything. */
bool machine_surely_writes(const struct machine *machine, const struct insn *insn, uint64_t reg);
/* Whether the C convention passes any argument in it. */
bool machine_is_argument(const struct machine *machine, uint64_t reg);
/* `insn` has its address and size. `text` is capstone's or objdump's; for x86 in AT&T syntax. */
void machine_classify(const struct machine *machine, const char *text, struct insn *insn);
/* From the same text. The machine has `find_effects`. */
void machine_effects(const struct machine *machine, const char *text, const struct insn *insn,
		     struct effects *effects);
/* For a table's `register_operand`: `r5`, `%r5`, `x5` or `w5`. */
struct value *machine_numbered_register(const struct machine *machine, const char *text);
