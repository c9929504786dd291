#include "dwarf/arch/processors.h"

#include "dwarf/base/failure.h"

#include <fnmatch.h>

extern const struct machine x86_64_machine, i386_machine, aarch64_machine, arm_machine,
	ppc64_machine, ppc64le_machine, riscv64_machine, s390x_machine;

static const struct machine *const machines[] = {
	&x86_64_machine, &i386_machine,	   &aarch64_machine, &arm_machine,
	&ppc64_machine,	 &ppc64le_machine, &riscv64_machine, &s390x_machine,
};

static const struct machine *refuse_unknown(const char *what, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
		g_string_append_printf(known, "%s%s", i ? ", " : "", machines[i]->name);
	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "%s is for a processor that probe does not know\nit knows %s", what,
		    known->str);
	return NULL;
}

const struct machine *processors_of_file(const GElf_Ehdr *header, const char *path, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
		if (machines[i]->elf_machine == header->e_machine &&
		    (machines[i]->word_size == 8) == (header->e_ident[EI_CLASS] == ELFCLASS64) &&
		    machines[i]->big_endian == (header->e_ident[EI_DATA] == ELFDATA2MSB))
			return machines[i];
	return refuse_unknown(path, error);
}

const struct machine *processors_of_kernel(const char *uts_machine, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
		if (fnmatch(machines[i]->uts_pattern, uts_machine, 0) == 0)
			return machines[i];
	return refuse_unknown("the running kernel", error);
}
