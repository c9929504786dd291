#include "probe/typing/fetches.h"

#include "dwarf/sites/placement.h"
#include "dwarf/vars/location.h"
#include "probe/plan/regs.h"
#include "tracefs/kallsyms.h"
#include "tracefs/kernel.h"

#include <string.h>

#define SYMBOL_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$"

struct lowering fetches_lowering(const struct site *site)
{
	return (struct lowering){ site->binary, site->address, site->role == SITE_RETURN };
}

#define DISTURBED "may be changed by an instruction that the probe had to move past"

struct value *fetches_guard(const struct site *site, struct value *value)
{
	struct type *type = value->type;

	if (site->role == SITE_RETURN || !placement_disturbs(site, value))
		return value;
	value_unref(value);
	return value_typed(value_unavailable(DISTURBED), type);
}

/* The kernel finds a module's variable by its bare name, and takes the first that it has. */
static bool has_namesake(const struct value *value, const void *site)
{
	struct binary *module = ((const struct site *)site)->binary;

	if (value->kind != VALUE_ADDRESS)
		return false;

	const struct symbol *symbol = symtab_data_at(binary_symtab(module), value->number);
	g_autofree char *name = binary_module_name(module);
	unsigned count = 0;
	const struct kallsym *first = symbol ? kallsyms_find(NULL, symbol->name, &count) : NULL;

	return count > 1 || (first && g_strcmp0(first->module, name) != 0);
}

const char *fetches_obstacle(const struct site *site, const struct value *value)
{
	if (value->kind == VALUE_UNAVAILABLE)
		return value->reason;
	if (site->binary->kind == BINARY_MODULE && value_any(value, has_namesake, site))
		return "shares its name with a symbol of the kernel or of another module, which the kernel would read instead";
	return NULL;
}

/* A probe in one module may name a symbol of the kernel or of another. */
static bool names_per_cpu(struct binary *binary, const char *name)
{
	const struct symbol *own =
		binary->file ? symtab_named(binary_symtab(binary), name, NULL) : NULL;

	return own ? location_is_per_cpu(binary, own->address)
		   : binary->kind != BINARY_USER && kallsyms_is_per_cpu(name);
}

static bool names_freed(const struct site *site, const char *name)
{
	struct binary *binary = site->binary;
	const struct symbol *own =
		binary->file ? symtab_named(binary_symtab(binary), name, NULL) : NULL;

	if (own || binary->kind == BINARY_USER)
		return own && location_is_freed(site, own->address);

	const struct kallsym *running = kallsyms_find(NULL, name, NULL);

	return running && kernel_is_init_memory(running->address) &&
	       !kernel_is_init_memory(site->address);
}

/* The kernel knows neither a program's symbols, nor a result at a return instruction. */
char *fetches_translate(const struct site *site, const char *raw, GError **error)
{
	const struct machine *machine = site->binary->machine;
	g_autoptr(GString) fetch = g_string_new(raw);
	const char *at = strchr(raw, '@');

	if (!regs_check_names(machine, raw, error))
		return NULL;
	if (site_role_is_return(site->role) && site->role != SITE_RETURN) {
		g_autofree char *result = regs_name(machine, machine->return_register);

		g_string_replace(fetch, "$retval", result, 0);
	}
	for (unsigned reg = 0; site->role != SITE_RETURN && reg < 32; reg++) {
		g_autofree char *name =
			site->changed_registers & 1U << reg ? regs_name(machine, reg) : NULL;

		if ((name && strstr(raw, name)) || (site->changed_memory && strpbrk(raw, "(@"))) {
			g_set_error_literal(error, FAILURE, FAILURE_REFUSED, DISTURBED);
			return NULL;
		}
	}
	if (!at || !(g_ascii_isalpha(at[1]) || at[1] == '_'))
		return g_string_free(g_steal_pointer(&fetch), false);

	g_autofree char *name = g_strndup(at + 1, strspn(at + 1, SYMBOL_CHARACTERS));

	if (names_per_cpu(site->binary, name)) {
		g_set_error_literal(error, FAILURE, FAILURE_REFUSED, LOCATION_PER_CPU);
		return NULL;
	}
	if (names_freed(site, name)) {
		g_set_error_literal(error, FAILURE, FAILURE_REFUSED, LOCATION_FREED);
		return NULL;
	}
	if (site->binary->kind != BINARY_USER)
		return g_string_free(g_steal_pointer(&fetch), false);

	char *rest = (char *)at + 1 + strlen(name);
	int64_t offset = *rest == '+' || *rest == '-' ? g_ascii_strtoll(rest, &rest, 0) : 0;
	unsigned count;
	const struct symbol *symbol = symtab_named(binary_symtab(site->binary), name, &count);

	if (count != 1) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    count ? "names several symbols of %s" : "names no symbol of %s",
			    site->binary->path);
		return NULL;
	}

	struct lowering where = fetches_lowering(site);
	g_autoptr(value) load = value_load(
		value_add(location_static_address(site->binary, symbol->address), offset),
		machine->word_size);
	g_autofree char *inner = lower_fetch(&where, load, error);

	return inner ? g_strdup_printf("%.*s%s%s", (int)(at - raw), raw, inner, rest) : NULL;
}

bool fetches_has_result(const struct site *site, const char *raw)
{
	g_autofree char *result =
		regs_name(site->binary->machine, site->binary->machine->return_register);

	return strstr(raw, "$retval") || strstr(raw, result);
}
