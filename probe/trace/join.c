#include "probe/trace/join.h"

GArray *join_fields(const struct capture *capture, struct reading *readings,
		    const struct entry_note *entry)
{
	GArray *fields = hit_value_array();

	for (guint i = 0; i < capture->fields->len; i++) {
		const struct decoder *field = capture->fields->pdata[i];
		struct hit_value *value = hit_value_add(fields, field->name);
		int at_entry =
			i < capture->sources->len
				? g_array_index(capture->sources, struct field_source, i).at_entry
				: -1;

		if (at_entry < 0)
			decoder_read(field, readings, value);
		else if (entry && entry->fields)
			hit_value_copy(&g_array_index(entry->fields, struct hit_value, at_entry),
				       value);
	}
	return fields;
}

GArray *join_hit(struct notes *notes, const struct capture *capture, const struct noted_hit *hit,
		 bool are_noted_in_kernel)
{
	const struct note *call = &capture->notes.call;
	int witness = capture->notes.witness;

	if (!are_noted_in_kernel && !notes_watch_tail_call(notes, &capture->notes, hit))
		return NULL;

	bool is_noted_here =
		are_noted_in_kernel ? capture_has_entry_fields(capture) : capture->entry != NULL;
	const struct entry_note *entry =
		call->action && is_noted_here ? notes_find(notes, call, hit) : NULL;

	if (entry && witness >= 0 &&
	    !note_witness_agrees(entry->kept[0].number, hit->readings[witness].number))
		entry = NULL;
	/* The first look was only for the position. */
	if (entry && !are_noted_in_kernel) {
		capture->entry->kept.readings = entry->kept;
		capture->reader->unpack(capture->reader, hit->record, hit->readings);
		capture->entry->kept.readings = NULL;
	}

	g_autoptr(GArray) fields = join_fields(capture, hit->readings, entry);

	if (call->action != NOTE_MAKE)
		return g_steal_pointer(&fields);
	notes_make(notes, call, hit, capture, fields);
	return NULL;
}
