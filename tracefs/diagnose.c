#include "tracefs/diagnose.h"

#include "tracefs/errlog.h"
#include "tracefs/kallsyms.h"
#include "tracefs/kernel.h"
#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <errno.h>
#include <string.h>

#define PLACE_WORD 1
/* What the kernel logs when it gives no reason. */
#define UNEXPLAINED "failed to register probe event"
#define TRY_A_CALLER "\nprobe one of its callers instead"

static GHashTable *read_traceable(void)
{
	GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *text = tracefile_read("available_filter_functions", NULL);
	char *rest;

	if (!text)
		return names;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		g_hash_table_add(names, g_strndup(line, strcspn(line, ". ")));
	return names;
}

/* The kernel judges `f.cold` and its like by `f`. */
static bool is_notrace(const struct kallsym *function)
{
	static GHashTable *traceable;
	g_autofree char *name = g_strndup(function->name, strcspn(function->name, "."));

	if (!traceable)
		traceable = read_traceable();
	return g_hash_table_size(traceable) && !g_hash_table_contains(traceable, name);
}

static uint64_t address_of(const struct event_def *def)
{
	const struct kallsym *base =
		def->symbol ? kallsyms_find(def->module, def->symbol, NULL) : NULL;

	if (!def->symbol)
		return def->offset;
	return base && base->address ? base->address + def->offset : 0;
}

static const char *why_forbidden(const struct event_def *def)
{
	uint64_t address = address_of(def);

	if (!address)
		return "the kernel allows no probe there";
	if (kernel_is_blacklisted(address))
		return "the function is on the kernel's kprobe blacklist" TRY_A_CALLER;
	if (kernel_is_init_memory(address))
		return "the code is init text, which the kernel freed after it booted\n"
		       "only a probe set at boot can see it: -D with --bootconfig prints one";

	const struct kallsym *function = kallsyms_at(address);

	if (!function)
		return "the address is outside the kernel's code";
	if (is_notrace(function))
		return "the function is marked notrace" TRY_A_CALLER;
	return "the kernel keeps probes off this instruction\ntry a line next to it";
}

/* The kernel blames the place when an argument's `@symbol` is what it could not find. */
static char *missing_data_symbol(const struct event_def *def)
{
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];
		const char *at = strchr(arg->fetch, '@');

		if (!at || g_ascii_isdigit(at[1]) || strchr(arg->fetch, '"'))
			continue;

		g_autofree char *name = g_strndup(at + 1, strcspn(at + 1, "+-)"));

		if (!kallsyms_find(NULL, name, NULL))
			return g_steal_pointer(&name);
	}
	return NULL;
}

static bool explain_place(const struct event_def *def, int cause, const char *logged,
			  GError **error)
{
	g_autofree char *missing = cause == ENOENT ? missing_data_symbol(def) : NULL;

	if (missing)
		return refuse(error, "the running kernel has no symbol '%s'", missing);
	if (def->module && !kernel_module_loaded(def->module))
		return refuse(error, "the module %s is not loaded\nload it with `modprobe %s`",
			      def->module, def->module);
	if (def->symbol && !kallsyms_find(def->module, def->symbol, NULL))
		return refuse_as(REFUSAL_PLACE, error, "the running kernel has no such symbol");
	if (strcmp(logged, UNEXPLAINED) == 0 || cause == ENOENT)
		return refuse_as(REFUSAL_PLACE, error, "%s", why_forbidden(def));
	return refuse_as(REFUSAL_PLACE, error, "%s", logged);
}

/* Linux logs nothing from validate_ref_ctr_offset(), and before 5.18 only the start of a long line.
 */
static bool explain_unlogged(const struct event_def *def, const char *line, int cause,
			     GError **error)
{
	return refuse(
		error, "the kernel refuses it, and says only '%s'\n%sthe definition was: %s",
		g_strerror(cause),
		cause == EINVAL && def->kind == EVENT_UPROBE
			? "one cause is another probe on that instruction, with or without a marker's semaphore: `probe -l` lists them\n"
			: "",
		line);
}

static bool explain(const struct event_def *def, int cause, GError **error)
{
	g_autofree char *line = definition_format(def);
	g_auto(errlog_entry) entry = { 0 };

	if (cause == EPERM && def->kind != EVENT_UPROBE)
		return refuse(
			error,
			"the kernel does not permit it\n"
			"it is probably locked down: boot it without lockdown=confidentiality");
	if (cause == ENOMEM)
		return refuse(error, "the kernel has no room for it: %s", g_strerror(cause));
	if (!errlog_find(line, &entry))
		return explain_unlogged(def, line, cause, error);
	if (entry.word_index == PLACE_WORD && def->kind != EVENT_UPROBE)
		return explain_place(def, cause, entry.reason, error);
	return refuse(error, "the kernel refuses '%s': %s", entry.word, entry.reason);
}

void diagnose_refusal(const struct event_def *def, int cause, GError **error)
{
	if (error)
		explain(def, cause, error);
}
