#include "probe/capture/places.h"

static void add_sites(const struct subjects *subjects, struct resolution *resolution,
		      const GPtrArray *sites, enum subject_part part, GArray *places)
{
	for (guint i = 0; i < sites->len; i++) {
		struct resolved_site *resolved = sites->pdata[i];
		struct place place = { resolved,
				       resolution,
				       resolution,
				       resolved,
				       { resolved->where.binary,
					 .role = resolved->where.is_return ? SITE_RETURN
									   : SITE_OFFSET,
					 .address = resolved->where.address },
				       resolved->fields };

		if (subjects_part_of_site(subjects, resolution, resolved) == part)
			g_array_append_val(places, place);
	}
}

GArray *places_of(const struct subjects *subjects, enum subject_part part)
{
	GArray *places = g_array_new(false, false, sizeof(struct place));

	for (guint i = 0; i < subjects->resolutions->len; i++) {
		struct resolution *resolution = subjects->resolutions->pdata[i];

		if (!resolution->call)
			add_sites(subjects, resolution, resolution->sites, part, places);
		if (resolution->call ? resolution->call->depth == 1
				     : subjects->span_key == SPAN_BY_CALL)
			add_sites(subjects, resolution, resolution->entries, part, places);
	}
	for (guint i = 0; i < subjects->existing->len; i++) {
		const struct existing *event = subjects->existing->pdata[i];
		struct place place = { event, event, .stand_in = event->site,
				       .shown = event->fields };

		if (subjects_part_of_event(subjects, event) == part)
			g_array_append_val(places, place);
	}
	return places;
}

const struct site *places_site(const struct place *place)
{
	return place->resolved && place->resolved->site ? place->resolved->site : &place->stand_in;
}

GPtrArray *places_fields(const struct place *place)
{
	GPtrArray *fields = g_ptr_array_new();

	g_ptr_array_extend(fields, place->shown, NULL, NULL);
	if (place->resolved)
		return fields;

	const GPtrArray *recorded = ((const struct existing *)place->owner)->recorded;

	for (guint i = 0; i < recorded->len; i++)
		if (!field_find(place->shown, ((const struct field *)recorded->pdata[i])->name))
			g_ptr_array_add(fields, recorded->pdata[i]);
	return fields;
}

const char *places_name(const struct place *place)
{
	return place->resolved ? place->resolved->stem
			       : ((const struct existing *)place->owner)->name;
}

struct typing_place places_typing(const struct subjects *subjects, const struct place *place,
				  struct surroundings *surroundings, GPtrArray *warnings)
{
	return (struct typing_place){
		places_site(place),
		place->resolved ? place->resolved->marker_arguments : NULL,
		surroundings,
		warnings,
		.has_decoder = true,
		.is_pending = subjects->span_key == SPAN_BY_CALL && !place->resolution->call
	};
}
