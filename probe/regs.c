#include "probe/regs.h"

/* From each architecture's regoffset_table in the kernel, in DWARF's order. */
static const char *const x86_64[] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };
static const char *const ia32[] = { "ax", "cx", "dx", "bx", "sp", "bp", "si", "di" };
static const char *const arm[] = { [11] = "fp", "ip", "sp", "lr", "pc" };
static const char *const aarch64[] = { [30] = "lr", "sp" };
static const char *const riscv[] = { NULL, "ra", "sp",	"gp",  "tp", "t0", "t1", "t2",
				     "s0", "s1", "a0",	"a1",  "a2", "a3", "a4", "a5",
				     "a6", "a7", "s2",	"s3",  "s4", "s5", "s6", "s7",
				     "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6" };

static const struct {
	const char *const *names;
	size_t name_count;
	const char *prefix; /* of those that go by their number */
	unsigned count;
	const char *program_counter;
} tables[] = {
	[MACHINE_X86_64] = { x86_64, G_N_ELEMENTS(x86_64), "r", 16, "%ip" },
	[MACHINE_I386] = { ia32, G_N_ELEMENTS(ia32), NULL, 8, "%ip" },
	[MACHINE_AARCH64] = { aarch64, G_N_ELEMENTS(aarch64), "x", 32, "%pc" },
	[MACHINE_ARM] = { arm, G_N_ELEMENTS(arm), "r", 16, "%pc" },
	[MACHINE_PPC64] = { NULL, 0, "gpr", 32, "%nip" },
	[MACHINE_RISCV64] = { riscv, G_N_ELEMENTS(riscv), NULL, 32, "%epc" },
	[MACHINE_S390X] = { NULL, 0, "r", 16, NULL },
};

char *regs_name(const struct machine *machine, uint64_t number)
{
	const char *prefix = tables[machine->id].prefix;

	if (number < tables[machine->id].name_count && tables[machine->id].names[number])
		return g_strconcat("%", tables[machine->id].names[number], NULL);
	return prefix && number < tables[machine->id].count
		       ? g_strdup_printf("%%%s%u", prefix, (unsigned)number)
		       : NULL;
}

const char *regs_program_counter(const struct machine *machine)
{
	return tables[machine->id].program_counter;
}
