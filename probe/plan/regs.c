#include "probe/plan/regs.h"

#include "dwarf/arch/processors.h"
#include "dwarf/base/failure.h"

#include <string.h>
#include <sys/utsname.h>

char *regs_name(const struct machine *machine, uint64_t number)
{
	const struct register_names *table = &machine->kernel_registers;

	if (number < table->name_count && table->names[number])
		return g_strconcat("%", table->names[number], NULL);
	return table->prefix && number < table->count
		       ? g_strdup_printf("%%%s%u", table->prefix, (unsigned)number)
		       : NULL;
}

int regs_number(const struct machine *machine, const char *name)
{
	const struct register_names *table = &machine->kernel_registers;

	for (unsigned i = 0; i < table->count; i++) {
		g_autofree char *usual = regs_name(machine, i);
		g_autofree char *other = table->other_prefix
						 ? g_strdup_printf("%%%s%u", table->other_prefix, i)
						 : NULL;

		if (g_strcmp0(usual, name) == 0 || g_strcmp0(other, name) == 0)
			return (int)i;
	}
	return -1;
}

static bool is_known(const struct machine *machine, const char *name)
{
	return regs_number(machine, name) >= 0 ||
	       insn_is_listed(name + 1, machine->kernel_registers.program_counter) ||
	       insn_is_listed(name + 1, machine->kernel_registers.others);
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

int regs_position(const char *order, const char *name)
{
	for (int position = 0; order && *order; position++) {
		size_t length = strcspn(order, " ");

		if (strncmp(order, name, length) == 0 && !name[length])
			return position;
		order += length + (order[length] != '\0');
	}
	return -1;
}

const struct machine *regs_kernel_machine(void)
{
	static const struct machine *machine;
	struct utsname system;

	if (!machine && uname(&system) == 0)
		machine = processors_of_kernel(system.machine, NULL);
	return machine;
}
