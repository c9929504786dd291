#include "probe/plan/regs.h"

#include <string.h>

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
	const char *others; /* that DWARF has no number for here, between spaces */
} tables[] = {
	[MACHINE_X86_64] = { x86_64, G_N_ELEMENTS(x86_64), "r", 16, "%ip",
			     " flags cs ss orig_ax " },
	[MACHINE_I386] = { ia32, G_N_ELEMENTS(ia32), NULL, 8, "%ip",
			   " flags cs ss ds es fs gs orig_ax " },
	[MACHINE_AARCH64] = { aarch64, G_N_ELEMENTS(aarch64), "x", 32, "%pc", " x30 pstate " },
	[MACHINE_ARM] = { arm, G_N_ELEMENTS(arm), "r", 16, "%pc", " cpsr ORIG_r0 " },
	[MACHINE_PPC64] = { NULL, 0, "gpr", 32, "%nip",
			    " msr ctr link xer ccr softe trap dar dsisr " },
	[MACHINE_RISCV64] = { riscv, G_N_ELEMENTS(riscv), NULL, 32, "%epc",
			      " status badaddr cause orig_a0 " },
	[MACHINE_S390X] = { NULL, 0, "r", 16, NULL, "" },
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

static bool is_known(const struct machine *machine, const char *name)
{
	g_autofree char *word = g_strconcat(" ", name + 1, " ", NULL);
	/* ppc64 takes `%r3` for `%gpr3` too. */
	g_autofree char *alias =
		machine->id == MACHINE_PPC64 ? g_strconcat("%gp", name + 1, NULL) : NULL;

	for (unsigned i = 0; i < tables[machine->id].count; i++) {
		g_autofree char *each = regs_name(machine, i);

		if (each && (strcmp(each, name) == 0 || g_strcmp0(each, alias) == 0))
			return true;
	}
	return g_strcmp0(name, regs_program_counter(machine)) == 0 ||
	       strstr(tables[machine->id].others, word);
}

bool regs_check_names(const struct machine *machine, const char *fetch, GError **error)
{
	const char *at = strchr(fetch, '"') ? NULL : strchr(fetch, '%');
	g_autofree char *name = at ? g_strndup(at, strcspn(at, ")")) : NULL;

	if (!name || is_known(machine, name))
		return true;

	g_autofree char *shortened = g_strconcat("%", name + MIN(strlen(name), 2), NULL);
	g_autofree char *example = is_known(machine, shortened)
					   ? g_strdup(shortened)
					   : regs_name(machine, machine->return_register);

	return fail(error, "names no register of %s, whose kernel spells them like %s",
		    machine->name, example);
}
