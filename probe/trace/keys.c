#include "probe/trace/keys.h"

#include "dwarf/base/failure.h"
#include "probe/trace/named.h"

static bool is_integer(const struct decoder *field)
{
	return field->kind == HIT_VALUE_SIGNED || field->kind == HIT_VALUE_UNSIGNED ||
	       field->kind == HIT_VALUE_HEX || field->kind == HIT_VALUE_BOOL ||
	       field->kind == HIT_VALUE_POINTER;
}

static bool check(const struct captures *captures, const char *name, bool is_value, GError **error)
{
	bool is_found = !is_value && (named_builtin(name) || g_str_equal(name, KEYS_STACK));

	for (guint i = 0; i < captures->all->len; i++) {
		const struct decoder *field = decoder_find(
			((const struct capture *)captures->all->pdata[i])->fields, name);

		if (field && is_value && field->kind != HIT_VALUE_UNAVAILABLE && !is_integer(field))
			return fail(
				error,
				"--hist takes an integer, and %s is none\n--by %s counts each of its values",
				name, name);
		is_found |= field != NULL;
	}
	if (is_found)
		return true;
	named_refuse(captures->all, is_value ? "--hist" : "--by", name, !is_value, error);
	if (g_str_equal(name, "duration"))
		failure_hint(error, "'FUNC%%return $duration' records the duration");
	return false;
}

static void add_key(const struct capture *capture, const char *name, GArray *reads)
{
	const struct field_source *source = capture_source(capture, name);

	for (int read = source ? source->first_read : 0; source && read < source->end_read; read++)
		g_array_append_val(reads, read);
}

static void bind_capture(const struct summary_request *summary, struct capture *capture)
{
	g_autoptr(GArray) reads = g_array_new(false, false, sizeof(int));
	const struct decoder *value =
		summary->value ? decoder_find(capture->fields, summary->value) : NULL;

	if (value && value->form == DECODE_NONE && !value->is_chosen)
		value = NULL;
	if (!capture->site || capture->is_entry || capture->notes.is_silent ||
	    capture_has_entry_fields(capture) || (capture->is_filtered && !capture->tests) ||
	    (value && (value->form != DECODE_NUMBER || value->is_chosen)))
		return;
	for (char **name = summary->by; *name; name++)
		add_key(capture, *name, reads);
	capture->tally = (struct tally_key){ g_steal_pointer(&reads), value ? value->read : -1,
					     value && value->kind == HIT_VALUE_SIGNED };
}

bool keys_bind(const struct summary_request *summary, struct captures *captures, unsigned *builtins,
	       GError **error)
{
	if (summary->value && !check(captures, summary->value, true, error))
		return false;
	for (char **name = summary->by; *name; name++) {
		if (!check(captures, *name, false, error))
			return false;
		*builtins |= named_builtin(*name) ? 1U << -named_builtin(*name) : 0;
	}
	for (guint i = 0; !summary->needs_each_hit && i < captures->all->len; i++)
		bind_capture(summary, captures->all->pdata[i]);
	return true;
}
