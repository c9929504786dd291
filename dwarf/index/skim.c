#include "dwarf/index/skim.h"

#define ONE_BYTE_NUMBERS 0x80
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

static void plan_hop(struct skim *skim, size_t code, const struct abbrev *abbrev)
{
	struct skim_hops *hops = &skim->hops;

	hops->wanted[code] = -(uint32_t)is_wanted(skim, abbrev);
	if (abbrev->fixed_size >= UINT8_MAX)
		return;
	if (is_jumped_over(skim, abbrev)) {
		const struct abbrev_step *sibling = &abbrev->steps[abbrev->step_of[SLOT_SIBLING]];

		if (abbrev->reach != ABBREV_UNBOUNDED && sibling->form == DW_FORM_ref4) {
			hops->word_at[code] = 1 + sibling->at;
			hops->mask[code] = UINT32_MAX;
		}
	} else if (abbrev->variety != VARIETY_ANY) {
		const bool has_block = abbrev->variety == VARIETY_ONE_BLOCK;

		hops->word_at[code] = 1 + abbrev->block_at;
		hops->mask[code] = has_block * UINT8_MAX;
		hops->too_long[code] = ONE_BYTE_NUMBERS;
		hops->stays[code] = UINT32_MAX;
		hops->size[code] = 1 + abbrev->fixed_size + has_block;
		hops->descent[code] = abbrev->children != CHILDREN_NONE;
	}
}

void skim_begin(struct skim *skim, const struct rawunit *unit)
{
	const struct abbrev_table *table = unit->table;

	*skim = (struct skim){
		.unit = unit,
		.cursor = rawdie_cursor(unit, 0),
		.place = { unit->children - unit->header->bytes.data,
			   unit->root.abbrev->children != CHILDREN_NONE, 1 },
		.in_c = is_c(unit),
		.hops = { .stays[0] = UINT32_MAX, .size[0] = 1, .descent[0] = -1 },
	};
	if (unit->header->bytes.size > SKIM_MAX_UNIT_BYTES)
		cursor_fail(&skim->cursor);
	for (size_t i = 0;
	     i < MIN(table->count, ONE_BYTE_NUMBERS) && table->entries[i].code < ONE_BYTE_NUMBERS;
	     i++)
		plan_hop(skim, table->entries[i].code,
			 abbrevtable_find(table, table->entries[i].code));
}

static bool jump_to_sibling(struct skim *skim, struct raw_attribute sibling)
{
	const struct bytes unit = skim->unit->header->bytes;

	if (!form_is_local_reference(sibling.form) || sibling.number > unit.size ||
	    unit.data + sibling.number < skim->cursor.at)
		return false;
	skim->cursor.at = unit.data + sibling.number;
	return true;
}

/* Returns whether the next DIE is its child. */
static bool pass(struct skim *skim, const struct abbrev *abbrev)
{
	struct rawdie die;

	if (!is_jumped_over(skim, abbrev)) {
		rawdie_skip(&skim->cursor, skim->unit, abbrev);
		return abbrev->children != CHILDREN_NONE;
	}
	rawdie_walk(&skim->cursor, skim->unit, abbrev, &die);
	return !jump_to_sibling(skim, rawdie_attribute(&die, SLOT_SIBLING));
}

static inline void note(struct skim_pick *place, uint32_t wanted, int32_t descent,
			struct skim_pick **pick)
{
	**pick = *place;
	*pick = (struct skim_pick *)((char *)*pick + (wanted & sizeof(**pick)));
	place->depth += descent;
	place->lowest = MIN(place->lowest | wanted, place->depth);
}

/* Passes any DIE. */
static struct skim_pick *step(struct skim *skim, struct skim_pick *pick)
{
	const uint8_t *unit = skim->unit->header->bytes.data;

	skim->cursor.at = unit + skim->place.offset;

	const uint64_t code = cursor_uleb(&skim->cursor);
	const struct abbrev *abbrev = abbrevtable_find(skim->unit->table, code);

	if (abbrev)
		note(&skim->place, -(uint32_t)is_wanted(skim, abbrev), pass(skim, abbrev), &pick);
	else if (code)
		cursor_fail(&skim->cursor);
	else
		note(&skim->place, 0, -1, &pick);
	skim->place.offset = skim->cursor.at - unit;
	return pick;
}

/* Hops while the table knows the way, up to `limit`, and never past `end`. */
static struct skim_pick *hop_along(struct skim *skim, struct skim_pick *pick, uint32_t limit,
				   uint32_t end)
{
	const uint8_t *unit = skim->unit->header->bytes.data;
	const struct skim_hops *hops = &skim->hops;
	struct skim_pick place = skim->place;

	do {
		const uint8_t *at = unit + place.offset;
		const size_t code = *at;
		const uint32_t word =
			cursor_load(at + hops->word_at[code], 4, false) & hops->mask[code];
		const uint32_t next = (place.offset & hops->stays[code]) + hops->size[code] + word;

		if (G_UNLIKELY(next <= place.offset || next > end || (word & hops->too_long[code])))
			break;
		/* Jumps over types defeat the processor's own prefetching. */
		__builtin_prefetch(at + PREFETCH_DISTANCE);
		__builtin_prefetch(at + PREFETCH_DISTANCE + CACHE_LINE);
		note(&place, hops->wanted[code], hops->descent[code], &pick);
		place.offset = next;
	} while (place.depth && place.offset < limit);
	skim->place = place;
	return pick;
}

size_t skim_next(struct skim *skim, struct skim_pick picks[SKIM_BATCH])
{
	const uint32_t end = skim->unit->header->bytes.size, near_end = end - MIN(end, HOP_REACH);
	struct skim_pick *pick = picks, *place = &skim->place;

	while (place->depth && place->offset < end && !skim->cursor.failed &&
	       pick < picks + SKIM_BATCH / 2) {
		/* A DIE takes a byte or more, so there is room for all the picks up to here. */
		const uint32_t limit =
			MIN(near_end, place->offset + (picks + SKIM_BATCH - 1 - pick));

		if (place->offset < limit) {
			pick = hop_along(skim, pick, limit, end);
			if (place->offset >= limit || !place->depth)
				continue;
		}
		pick = step(skim, pick);
	}
	return pick - picks;
}
