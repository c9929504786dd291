#include "dwarf/skim.h"

#define ONE_BYTE_CODES 0x80
#define CACHE_LINE 64
#define PREFETCH_DISTANCE 16384
/* No hop reads further than this. */
#define HOP_REACH (UINT8_MAX + sizeof(uint64_t))

static bool is_c(const struct rawunit *unit)
{
	uint64_t language = rawdie_number(&unit->root, SLOT_LANGUAGE, 0);

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

static bool is_jumped_over(const struct skim *skim, const struct abbrev *abbrev)
{
	return abbrev->children >= (skim->in_c ? CHILDREN_BARREN_IN_C : CHILDREN_BARREN);
}

static bool is_wanted(const struct skim *skim, const struct abbrev *abbrev)
{
	return abbrev->role != ROLE_NONE &&
	       !(abbrev->role == ROLE_CODELESS && is_jumped_over(skim, abbrev));
}

static struct skim_hop plan_hop(const struct skim *skim, const struct abbrev *abbrev)
{
	const struct abbrev_step *step = &skim->unit->table->steps[abbrev->first_step];
	struct skim_hop hop = { 1 + abbrev->size, 0, (int8_t)(abbrev->children != CHILDREN_NONE),
				is_wanted(skim, abbrev) };

	if (abbrev->size == FORM_VARIABLE || abbrev->size >= UINT8_MAX)
		return (struct skim_hop){ 0 };
	if (!is_jumped_over(skim, abbrev))
		return hop;
	for (hop.sibling_at = 1 + step->gap; step->slot != SLOT_SIBLING; step++)
		hop.sibling_at += step[0].size + step[1].gap;
	hop.descent = 0;
	return step->form == DW_FORM_ref4 && !skim->cursor.big_endian ? hop
								      : (struct skim_hop){ 0 };
}

void skim_begin(struct skim *skim, const struct rawunit *unit)
{
	*skim = (struct skim){
		.unit = unit,
		.cursor = rawdie_cursor(unit, 0),
		.place = { unit->children - unit->header->bytes.data,
			   unit->root.abbrev->children != CHILDREN_NONE, 1 },
		.in_c = is_c(unit),
		.hops[0] = { .size = 1, .descent = -1 },
	};
	for (size_t i = 0; i < MIN(unit->table->count, ONE_BYTE_CODES); i++) {
		uint64_t code = unit->table->abbrevs[i].code;

		if (code < ONE_BYTE_CODES)
			skim->hops[code] = plan_hop(skim, abbrev_find(unit->table, code));
	}
}

static bool jump_to_sibling(struct skim *skim, const struct raw_attribute *sibling)
{
	const struct bytes unit = skim->unit->header->bytes;

	if (!form_is_local_reference(sibling->form) || sibling->number > unit.size ||
	    unit.data + sibling->number < skim->cursor.at)
		return false;
	skim->cursor.at = unit.data + sibling->number;
	return true;
}

/* Passes any DIE, and returns what a hop would have said of it. */
static struct skim_hop read_hop(struct skim *skim)
{
	uint64_t code = cursor_uleb(&skim->cursor);
	const struct abbrev *abbrev = code ? abbrev_find(skim->unit->table, code) : NULL;

	if (!abbrev) {
		if (code)
			cursor_fail(&skim->cursor);
		return skim->hops[0];
	}

	bool descends = abbrev->children != CHILDREN_NONE;

	if (!is_jumped_over(skim, abbrev)) {
		rawdie_skip(&skim->cursor, skim->unit, abbrev);
	} else {
		struct rawdie die = { 0 };

		rawdie_read(&skim->cursor, skim->unit, abbrev, &die);
		descends = !jump_to_sibling(skim, &die.slots[SLOT_SIBLING]);
	}
	return (struct skim_hop){ .descent = (int8_t)descends, .wanted = is_wanted(skim, abbrev) };
}

static inline void note(struct skim_pick *place, struct skim_hop hop, struct skim_pick **pick)
{
	**pick = *place;
	*pick += hop.wanted;
	place->depth += hop.descent;
	place->lowest = MIN(place->lowest | -(uint32_t)hop.wanted, place->depth);
}

/* Hops while the table knows the way, and the end of the unit is not near. */
static struct skim_pick *hop_along(struct skim *skim, struct skim_pick *pick,
				   const struct skim_pick *full)
{
	const struct bytes unit = skim->unit->header->bytes;
	const size_t limit = unit.size - MIN(unit.size, HOP_REACH);
	struct skim_pick place = skim->place;

	while (place.offset < limit && place.depth && pick < full) {
		const uint8_t *at = unit.data + place.offset;
		const struct skim_hop hop = skim->hops[*at];
		const size_t sibling = cursor_load(at + hop.sibling_at, 4, false);
		size_t next = place.offset + hop.size;

		next += (sibling - next) & -(size_t)(hop.sibling_at != 0);
		if (G_UNLIKELY(next <= place.offset || next > limit))
			break;
		/* Jumps over types defeat the processor's own prefetching. */
		__builtin_prefetch(at + PREFETCH_DISTANCE);
		__builtin_prefetch(at + PREFETCH_DISTANCE + CACHE_LINE);
		note(&place, hop, &pick);
		place.offset = next;
	}
	skim->place = place;
	return pick;
}

size_t skim_next(struct skim *skim, struct skim_pick picks[SKIM_BATCH])
{
	const struct bytes unit = skim->unit->header->bytes;
	struct skim_pick *pick = picks, *place = &skim->place;

	for (;;) {
		pick = hop_along(skim, pick, picks + SKIM_BATCH);
		if (pick == picks + SKIM_BATCH || place->offset == unit.size || !place->depth)
			return pick - picks;
		skim->cursor.at = unit.data + place->offset;
		note(place, read_hop(skim), &pick);
		place->offset = skim->cursor.at - unit.data;
	}
}
