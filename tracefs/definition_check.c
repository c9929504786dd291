/* The one guard between untrusted text and tracefs. */
#include "tracefs/definition.h"

#include "tracefs/fetch.h"
#include "tracefs/refusal.h"
#include "tracefs/token.h"

#include <string.h>

#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define MAX_MODULE_NAME 55
#define MAX_SHOWN 200

static bool has_separator(const char *text)
{
	for (; *text; text++)
		if (token_is_separator(*text))
			return true;
	return false;
}

static bool consists_of(const char *text, const char *allowed)
{
	return *text && !text[strspn(text, allowed)];
}

/* For a message: short, and with no control characters. */
static char *quotable(const char *text)
{
	g_autofree char *start = g_strndup(text, MAX_SHOWN);

	return g_strescape(start, "\\\"");
}

bool definition_path_is_plain(const char *path)
{
	/* Without a slash the kernel takes it for MODULE:SYMBOL. */
	return strchr(path, '/') && !has_separator(path);
}

bool definition_name_is_reserved(const char *name)
{
	static const char *const reserved[] = {
		"common_type",	  "common_flags", "common_preempt_count",
		"common_pid",	  "common_tgid",  "__probe_ip",
		"__probe_ret_ip", "__probe_func", NULL,
	};

	return g_strv_contains(reserved, name);
}

static bool check_name(const char *what, const char *name, size_t limit, GError **error)
{
	if (!name || !*name)
		return refuse(error, "the %s name is empty", what);
	if (consists_of(name, IDENTIFIER) && !g_ascii_isdigit(*name) && strlen(name) <= limit)
		return true;

	g_autofree char *shown = quotable(name);

	if (strlen(name) > limit)
		return refuse(error, "the %s name '%s' is longer than the kernel's %zu characters",
			      what, shown, limit);
	return refuse(error,
		      "'%s' cannot be the name of a%s %s\n"
		      "use letters, digits and '_', and do not start with a digit",
		      shown, *what == 'e' ? "n" : "", what);
}

static bool check_body(const struct event_def *def, const struct event_arg *arg, const char *body,
		       GError **error)
{
	if (strlen(body) > DEFINITION_MAX_ARG_TEXT)
		return refuse(error, "it is longer than the kernel's %d characters",
			      DEFINITION_MAX_ARG_TEXT);
	if (has_separator(body))
		return refuse(error, "it holds a space, a '#' or a control character");
	return fetch_check(def, arg, error);
}

bool definition_check_arg(const struct event_def *def, const struct event_arg *arg, GError **error)
{
	g_autofree char *body = g_strjoin(":", arg->fetch, arg->type, NULL);

	if (arg->name && !check_name("field", arg->name, DEFINITION_MAX_ARG_NAME, error))
		return false;
	if (arg->name && definition_name_is_reserved(arg->name))
		return refuse(error,
			      "the kernel keeps the field name '%s' for itself\n"
			      "give the argument another, as NAME=ARG",
			      arg->name);
	if (check_body(def, arg, body, error))
		return true;

	g_autofree char *shown = quotable(body);

	g_prefix_error(error, "the kernel cannot fetch '%s': ", shown);
	return false;
}

static char *field_name(const struct event_arg *arg, guint index)
{
	if (arg->name)
		return g_strdup(arg->name);
	if (consists_of(arg->fetch, IDENTIFIER))
		return g_strdup(arg->fetch);
	return g_strdup_printf("arg%u", index + 1);
}

static bool check_args(const struct event_def *def, GError **error)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	unsigned record = 0;

	if (def->args->len > DEFINITION_MAX_ARGS)
		return refuse(error, "%s has %u arguments, and the kernel allows %d", def->name,
			      def->args->len, DEFINITION_MAX_ARGS);
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];
		struct fetch_type type;

		if (!definition_check_arg(def, arg, error) || !fetch_type_of(arg, &type, error))
			return false;
		record += type.size * MAX(type.count, 1);

		g_autofree char *name = field_name(arg, i);

		if (!g_hash_table_add(names, g_strdup(name)))
			return refuse(error,
				      "%s has two fields named '%s'\n"
				      "give one of them another name, as NAME=ARG",
				      def->name, name);
	}
	if (record > DEFINITION_MAX_RECORD)
		return refuse(error, "the fields of %s take %u bytes, and the kernel allows %d",
			      def->name, record, DEFINITION_MAX_RECORD);
	return true;
}

static bool check_symbol(const struct event_def *def, GError **error)
{
	if (def->module &&
	    (!consists_of(def->module, IDENTIFIER) || strlen(def->module) > MAX_MODULE_NAME)) {
		g_autofree char *shown = quotable(def->module);

		return refuse(error, "'%s' cannot be the name of a kernel module", shown);
	}
	if (!consists_of(def->symbol, IDENTIFIER ".$") || g_ascii_isdigit(*def->symbol) ||
	    strlen(def->symbol) > DEFINITION_MAX_SYMBOL) {
		g_autofree char *shown = quotable(def->symbol);

		return refuse(error, "'%s' cannot be the name of a kernel symbol", shown);
	}
	if (def->offset > (def->kind == EVENT_FPROBE ? 0 : UINT32_MAX))
		return refuse(error, "%s is too far from its symbol, %s", def->name, def->symbol);
	return true;
}

static bool check_place(const struct event_def *def, GError **error)
{
	if (def->kind == EVENT_UPROBE)
		return (def->path && *def->path) || refuse(error, "%s names no file", def->name);
	if (def->semaphore)
		return refuse(error, "%s is a kernel probe, so it can have no semaphore",
			      def->name);
	if (def->symbol)
		return check_symbol(def, error);
	return (def->kind == EVENT_KPROBE && !def->module && def->offset) ||
	       refuse(error, "%s names no kernel symbol", def->name);
}

static bool check_maxactive(const struct event_def *def, GError **error)
{
	if (def->maxactive && (!def->is_return || def->kind == EVENT_UPROBE))
		return refuse(error,
			      "%s limits its active calls, as only a return probe in the "
			      "kernel can",
			      def->name);
	if (def->maxactive > DEFINITION_MAX_ACTIVE)
		return refuse(error, "%s asks for %u active calls, and the kernel allows %d",
			      def->name, def->maxactive, DEFINITION_MAX_ACTIVE);
	return true;
}

bool definition_check(const struct event_def *def, GError **error)
{
	if (!check_name("group", def->group, DEFINITION_MAX_NAME, error) ||
	    !check_name("event", def->name, DEFINITION_MAX_NAME, error) ||
	    !check_place(def, error) || !check_maxactive(def, error) || !check_args(def, error))
		return false;

	g_autofree char *line = definition_format(def);

	if (strlen(line) > DEFINITION_MAX_LINE)
		return refuse(error,
			      "the definition of %s has %zu characters, and the kernel allows "
			      "%d\nrecord fewer arguments",
			      def->name, strlen(line), DEFINITION_MAX_LINE);
	return true;
}
