#include "probe/trace/named.h"

#include "dwarf/base/failure.h"

#include <string.h>

int named_builtin(const char *field)
{
	if (g_str_equal(field, "common_pid") || g_str_equal(field, "pid") ||
	    g_str_equal(field, "tid"))
		return BUILTIN_TID;
	if (g_str_equal(field, "tgid"))
		return BUILTIN_TGID;
	if (g_ascii_strcasecmp(field, "comm") == 0)
		return BUILTIN_COMM;
	if (g_ascii_strcasecmp(field, "cpu") == 0 || g_str_equal(field, "common_cpu"))
		return BUILTIN_CPU;
	return 0;
}

struct decoder named_builtin_decoder(int builtin)
{
	return builtin == BUILTIN_COMM ? (struct decoder){ .form = DECODE_TEXT,
							   .kind = HIT_VALUE_TEXT,
							   .read = builtin }
				       : (struct decoder){ .form = DECODE_NUMBER,
							   .kind = HIT_VALUE_SIGNED,
							   .size = sizeof(int),
							   .read = builtin };
}

static const struct hit_value *find_in(const GArray *data, const char *path)
{
	size_t length = strcspn(path, ".");

	for (guint i = 0; data && i < data->len; i++) {
		const struct hit_value *field = &g_array_index(data, struct hit_value, i);

		if (field->name && strncmp(field->name, path, length) == 0 && !field->name[length])
			return path[length] ? find_in(field->parts, path + length + 1) : field;
	}
	return NULL;
}

const struct hit_value *named_find(const char *path, void *context)
{
	struct named_hit *hit = context;
	const struct hit_value *field = find_in(hit->fields, path);
	const struct record *record = hit->record;
	int builtin = field ? 0 : named_builtin(path);

	if (!builtin || (builtin == BUILTIN_TGID && record->pid && !record->tgid))
		return field;
	hit->builtin.kind = named_builtin_decoder(builtin).kind;
	hit->builtin.number = builtin == BUILTIN_TID	? record->pid
			      : builtin == BUILTIN_TGID ? record->tgid
							: record->cpu;
	if (builtin == BUILTIN_COMM && !hit->builtin.text)
		hit->builtin.text = g_string_new(record->comm);
	return &hit->builtin;
}

void named_clear(struct named_hit *hit)
{
	if (hit->builtin.text)
		g_string_free(hit->builtin.text, TRUE);
}

bool named_refuse(const GPtrArray *captures, const char *option, const char *name,
		  bool takes_builtins, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (guint i = 0; i < captures->len; i++) {
		const GPtrArray *fields = ((const struct capture *)captures->pdata[i])->fields;

		for (guint j = 0; j < fields->len; j++) {
			char *each = ((const struct decoder *)fields->pdata[j])->name;

			if (!g_ptr_array_find_with_equal_func(names, each, g_str_equal, NULL))
				g_ptr_array_add(names, each);
		}
	}
	if (takes_builtins)
		g_ptr_array_add(names, "common_pid, comm, cpu, tid, tgid");
	g_ptr_array_add(names, NULL);

	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);

	return fail(error, "%s names '%s', which is not recorded\nadd it to the spec%s%s", option,
		    name, *list ? ", or use one of: " : "", list);
}
