#include "probe/plan/exactness.h"

#include "probe/base/json.h"

#define MAX_NAMED 3

struct reason {
	const char *why;
	GString *names;
	unsigned count;
};

struct exactness_notes {
	GArray *reasons;
};

struct exactness exactness_join(struct exactness a, struct exactness b)
{
	return (struct exactness){ a.is_known && b.is_known, a.why_not ?: b.why_not };
}

struct exactness exactness_doubted(struct exactness exactness, const char *why)
{
	return why ? (struct exactness){ true, exactness.why_not ?: why } : exactness;
}

void exactness_write(json_object *object, struct exactness exactness)
{
	json_object_object_add(object, "exact",
			       exactness.is_known ? json_object_new_boolean(!exactness.why_not)
						  : NULL);
	if (exactness.why_not)
		json_add_text(object, "why", exactness.why_not);
}

struct exactness exactness_read(struct jsonread *reader, json_object *object)
{
	json_object *exact = jsonread_member(reader, object, "exact", json_type_boolean);

	if (!exact || json_object_get_boolean(exact))
		return (struct exactness){ .is_known = exact };
	return (struct exactness){ true, g_intern_string(jsonread_text(reader, object, "why")
								 ?: "its plan says so") };
}

struct exactness_notes *exactness_new_notes(void)
{
	struct exactness_notes notes = { g_array_new(false, false, sizeof(struct reason)) };

	return g_memdup2(&notes, sizeof(notes));
}

void exactness_note(struct exactness_notes *notes, const char *name, struct exactness exactness)
{
	guint i = 0;

	if (!exactness.why_not)
		return;
	while (i < notes->reasons->len &&
	       !g_str_equal(g_array_index(notes->reasons, struct reason, i).why, exactness.why_not))
		i++;
	if (i == notes->reasons->len)
		g_array_append_vals(notes->reasons,
				    &((struct reason){ exactness.why_not, g_string_new(NULL), 0 }),
				    1);

	struct reason *reason = &g_array_index(notes->reasons, struct reason, i);

	if (reason->count++ < MAX_NAMED)
		g_string_append_printf(reason->names, "%s%s", reason->count > 1 ? ", " : "", name);
}

void exactness_finish_notes(struct exactness_notes *notes, GPtrArray *warnings)
{
	for (guint i = 0; i < notes->reasons->len; i++) {
		struct reason *reason = &g_array_index(notes->reasons, struct reason, i);

		if (reason->count > MAX_NAMED)
			g_string_append_printf(reason->names, " and %u more",
					       reason->count - MAX_NAMED);
		plan_add_warning(warnings,
				 g_strdup_printf("%s %s approximate: %s", reason->names->str,
						 reason->count > 1 ? "are" : "is", reason->why));
		g_string_free(reason->names, true);
	}
	g_array_unref(notes->reasons);
	g_free(notes);
}

void exactness_warn(struct plan *plan)
{
	struct exactness_notes *notes = exactness_new_notes();

	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];

		exactness_note(notes, event->name, event->exactness);
	}
	exactness_finish_notes(notes, plan->warnings);
}
