#include "dwarf/scanunit.h"

#include "dwarf/rawranges.h"

#define RANGE_STEPS 16
#define NO_CODE 0

/* A subprogram whose children are being read. */
struct frame {
	unsigned depth;
	die_ref die; /* or NO_CODE */
};

struct walk {
	struct rawreader *reader;
	const struct rawunit *unit;
	const struct elffile *file;
	struct scanlog *log;
	struct cursor cursor;
	bool types_are_leaves;
	bool has_code, names_lost;
	unsigned frame_count;
	struct frame frames[SCANUNIT_MAX_DEPTH + 1];
};

static void spend(struct walk *walk, size_t steps)
{
	if (!rawreader_spend(walk->reader, steps))
		cursor_fail(&walk->cursor);
}

static const char *name_of(struct walk *walk, const struct rawdie *die)
{
	const char *name = NULL;

	if (!walk->cursor.failed && !rawreader_name(walk->reader, walk->unit, die, &name)) {
		walk->names_lost = true;
		spend(walk, 0);
	}
	return name;
}

static bool is_live(const struct rawranges *ranges, const struct elffile *file)
{
	return ranges->start < ranges->end && elffile_is_code(file, ranges->start);
}

static bool log_ranges(struct walk *walk, const struct rawdie *die, die_ref ref)
{
	struct rawranges ranges;
	bool live = false;

	rawranges_begin(&ranges, walk->unit, die);
	while (!walk->cursor.failed && rawranges_next(&ranges)) {
		spend(walk, RANGE_STEPS);
		if (is_live(&ranges, walk->file)) {
			spend(walk, scanlog_range(walk->log, ranges.start, ranges.end, ref));
			live = true;
		}
	}
	if (ranges.list.failed)
		cursor_fail(&walk->cursor);
	return live;
}

static void log_function(struct walk *walk, const struct rawdie *die, die_ref ref, die_ref outer)
{
	const char *name = name_of(walk, die);

	if (ref - outer > UINT32_MAX)
		cursor_fail(&walk->cursor);
	else if (name)
		spend(walk, scanlog_function(walk->log, name, ref, outer));
}

static void visit_subprogram(struct walk *walk, const struct rawdie *die, die_ref ref,
			     unsigned depth)
{
	bool live = (rawdie_has(die, SLOT_LOW_PC) || rawdie_has(die, SLOT_RANGES)) &&
		    log_ranges(walk, die, ref);

	if (live) {
		log_function(walk, die, ref, ref);
		walk->has_code = true;
	}
	if (die->abbrev->has_children)
		walk->frames[walk->frame_count++] = (struct frame){ depth, live ? ref : NO_CODE };
}

static bool jump_to_sibling(struct walk *walk, const struct rawdie *die)
{
	const struct unit_header *header = walk->unit->header;
	uint64_t offset;

	if (!walk->types_are_leaves ||
	    rawdie_reference(walk->unit, die, SLOT_SIBLING, &offset) != header ||
	    header->bytes.data + offset <= walk->cursor.at)
		return false;
	walk->cursor.at = header->bytes.data + offset;
	return true;
}

static bool is_wanted(const struct walk *walk, const struct abbrev *abbrev)
{
	switch (abbrev->role) {
	case ROLE_INLINED:
		return walk->frame_count && walk->frames[walk->frame_count - 1].die != NO_CODE;
	case ROLE_VARIABLE:
		return !walk->frame_count;
	case ROLE_OTHER_TYPE:
		return walk->types_are_leaves;
	default:
		return true;
	}
}

/* Returns whether the DIE's children come next. */
static bool visit(struct walk *walk, const struct abbrev *abbrev, die_ref ref, unsigned depth)
{
	struct rawdie die;
	const char *name;

	rawdie_read(&walk->cursor, walk->unit, abbrev, &die);
	switch (abbrev->role) {
	case ROLE_SUBPROGRAM:
		visit_subprogram(walk, &die, ref, depth);
		return abbrev->has_children;
	case ROLE_INLINED:
		log_function(walk, &die, ref, walk->frames[walk->frame_count - 1].die);
		return abbrev->has_children;
	case ROLE_VARIABLE:
		name = name_of(walk, &die);
		if (name)
			spend(walk, scanlog_variable(walk->log, name, ref));
		return abbrev->has_children;
	case ROLE_TYPE:
		name = name_of(walk, &die);
		if (name)
			spend(walk,
			      scanlog_type(walk->log, name, ref, die.slots[SLOT_BYTE_SIZE].number,
					   rawdie_number(&die, SLOT_DECL_LINE, 0)));
		break;
	default:
		break;
	}
	return abbrev->has_children && !jump_to_sibling(walk, &die);
}

static bool walk_children(struct walk *walk)
{
	const struct rawunit *unit = walk->unit;
	struct cursor *cursor = &walk->cursor;
	unsigned depth = 1;

	while (cursor_left(cursor) && depth - 1 < SCANUNIT_MAX_DEPTH) {
		const uint8_t *start = cursor->at;
		uint64_t code = cursor_uleb(cursor);

		if (!code) {
			depth--;
			if (walk->frame_count && walk->frames[walk->frame_count - 1].depth == depth)
				walk->frame_count--;
			continue;
		}

		const struct abbrev *abbrev = abbrev_find(unit->table, code);

		if (!abbrev)
			return false;
		if (abbrev->role != ROLE_NONE && is_wanted(walk, abbrev)) {
			depth += visit(walk, abbrev, rawdie_ref(unit, start), depth);
			continue;
		}
		if (abbrev->size != FORM_VARIABLE)
			cursor_skip(cursor, abbrev->size);
		else
			rawdie_skip(cursor, unit, abbrev);
		depth += abbrev->has_children;
	}
	return !cursor->failed && depth <= SCANUNIT_MAX_DEPTH;
}

/* In other languages a type can hold functions, variables and further types. */
static bool is_c(const struct rawunit *unit)
{
	uint64_t language = rawdie_number(&unit->root, SLOT_LANGUAGE, 0);

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

enum scan_outcome scanunit_walk(struct rawreader *reader, const struct rawunit *unit,
				const struct elffile *file, struct scanlog *log, bool *has_code)
{
	struct walk walk = {
		.reader = reader,
		.unit = unit,
		.file = file,
		.log = log,
		.cursor = rawdie_cursor(unit, unit->children - unit->header->bytes.data),
		.types_are_leaves = is_c(unit),
	};

	if (unit->root.abbrev->has_children && !walk_children(&walk))
		return SCAN_DAMAGED;
	*has_code = *has_code || walk.has_code;
	return walk.names_lost ? SCAN_NAMES_LOST : SCAN_WHOLE;
}

bool scanunit_covers_code(struct rawreader *reader, const struct rawunit *unit,
			  const struct elffile *file)
{
	struct rawranges ranges;

	rawranges_begin(&ranges, unit, &unit->root);
	while (rawranges_next(&ranges) && rawreader_spend(reader, RANGE_STEPS))
		if (is_live(&ranges, file))
			return true;
	return false;
}
