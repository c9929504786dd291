#include "dwarf/index/scanunit.h"

#include "dwarf/index/skim.h"
#include "dwarf/read/rawranges.h"

#define RANGE_STEPS 16
#define NO_CODE 0
#define ORIGIN_MEMOS 256

/* A subprogram whose children are being read. */
struct frame {
	unsigned depth;
	die_ref die; /* or NO_CODE */
};

struct origin_memo {
	uint64_t offset;
	struct raw_names names;
};

struct walk {
	struct rawreader *reader;
	const struct rawunit *unit;
	const struct elffile *file;
	struct scanlog *log;
	bool has_code, names_lost, failed;
	struct frame *frame; /* the innermost, on a stack that starts with one for the unit */
	uint64_t strings_seed; /* one offset is another name in another file */
	struct rawdie die; /* the one being visited */
	struct origin_memo origins[ORIGIN_MEMOS];
};

static inline void spend(struct walk *walk, size_t steps)
{
	if (!rawreader_spend(walk->reader, steps))
		walk->failed = true;
}

static struct raw_names look_up_names(struct walk *walk, const struct rawdie *die)
{
	struct raw_names names;

	if (!rawreader_name(walk->reader, walk->unit, die, &names)) {
		walk->names_lost = true;
		spend(walk, 0);
	}
	return names;
}

static inline const char *name_of(struct walk *walk, const struct rawdie *die)
{
	const struct raw_attribute own = rawdie_attribute(die, SLOT_NAME);
	const char *name = own.form == DW_FORM_strp
				   ? sections_string(walk->unit->sections, SECTION_STR, own.number)
				   : NULL;

	return name ?: look_up_names(walk, die).name;
}

/* A few functions account for most inlined copies. */
static inline struct raw_names names_of_function(struct walk *walk, const struct rawdie *die)
{
	const struct raw_attribute origin = rawdie_attribute(die, SLOT_ORIGIN);

	if (rawdie_has(die, SLOT_NAME) || rawdie_has(die, SLOT_LINKAGE_NAME) ||
	    !form_is_local_reference(origin.form))
		return look_up_names(walk, die);

	struct origin_memo *memo = &walk->origins[origin.number / 4 % ORIGIN_MEMOS];

	if (!memo->names.name || memo->offset != origin.number)
		*memo = (struct origin_memo){ origin.number, look_up_names(walk, die) };
	return memo->names;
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
	while (!walk->failed && rawranges_next(&ranges)) {
		spend(walk, RANGE_STEPS);
		if (is_live(&ranges, walk->file)) {
			spend(walk, scanlog_range(walk->log, ranges.start, ranges.end, ref));
			live = true;
		}
	}
	if (ranges.list.failed)
		walk->failed = true;
	return live;
}

/* See struct index_function. */
static inline uint32_t symbol_offset(const struct walk *walk, die_ref ref, const char *symbol)
{
	const struct bytes strings = walk->unit->sections->bytes[SECTION_STR];
	const uintptr_t offset = (uintptr_t)symbol - (uintptr_t)strings.data;

	return symbol && ref_file(ref) == REF_FILE_MAIN && offset < MIN(strings.size, UINT32_MAX)
		       ? offset
		       : 0;
}

static inline void log_function(struct walk *walk, const struct rawdie *die, die_ref ref,
				die_ref outer)
{
	const struct raw_names names = names_of_function(walk, die);

	if (ref - outer > UINT32_MAX)
		walk->failed = true;
	else if (names.name)
		spend(walk, scanlog_function(
				    walk->log, names.name, ref,
				    (struct scan_function){
					    ref - outer, symbol_offset(walk, ref, names.symbol) }));
}

static void enter_subprogram(struct walk *walk, const struct abbrev *abbrev, die_ref ref,
			     unsigned depth)
{
	if (abbrev->children != CHILDREN_NONE)
		*++walk->frame = (struct frame){ depth, ref };
}

static void visit_subprogram(struct walk *walk, const struct rawdie *die, die_ref ref,
			     unsigned depth)
{
	bool live = log_ranges(walk, die, ref);

	if (live) {
		log_function(walk, die, ref, ref);
		walk->has_code = true;
	}
	enter_subprogram(walk, die->abbrev, live ? ref : NO_CODE, depth);
}

static void visit_inlined(struct walk *walk, const struct rawdie *die, die_ref ref)
{
	if (walk->frame->die != NO_CODE)
		log_function(walk, die, ref, walk->frame->die);
}

static void visit_variable(struct walk *walk, const struct rawdie *die, die_ref ref)
{
	const char *name = name_of(walk, die);

	if (name)
		spend(walk, scanlog_variable(walk->log, name, ref));
}

static void visit_type(struct walk *walk, const struct rawdie *die, die_ref ref)
{
	const char *name = name_of(walk, die);

	if (name)
		spend(walk,
		      scanlog_type(walk->log, name, ref, rawdie_number(die, SLOT_BYTE_SIZE, 0),
				   rawdie_number(die, SLOT_DECL_LINE, 0)));
}

/* Most of what a unit has are the types of its headers, so those are told without reading them. */
static inline bool repeats_type(struct walk *walk, const struct abbrev *abbrev,
				const struct cursor *cursor)
{
	uint64_t words[G_N_ELEMENTS(abbrev->identity_masks)];

	if (!abbrev->identity_seed || cursor_left(cursor) < sizeof(words))
		return false;
	memcpy(words, cursor->at, sizeof(words));

	const uint64_t seed = abbrev->identity_seed ^ walk->strings_seed;

	return scanlog_repeats_type(walk->log,
				    hash_mix(seed, words[0] & abbrev->identity_masks[0]) ^
					    (words[1] & abbrev->identity_masks[1]));
}

/* The cursor is after the DIE's code. */
G_GNUC_NO_INLINE static void visit(struct walk *walk, const struct skim_pick *pick,
				   const struct abbrev *abbrev, struct cursor cursor)
{
	const struct rawunit *unit = walk->unit;
	const die_ref ref = unit->header->ref + pick->offset;
	struct rawdie *die = &walk->die;

	if (pick->depth > SCANUNIT_MAX_DEPTH) {
		walk->failed = true;
		return;
	}
	if (abbrev->role == ROLE_CODELESS) {
		enter_subprogram(walk, abbrev, NO_CODE, pick->depth);
		return;
	}
	rawdie_read(&cursor, unit, abbrev, die);
	if (cursor.failed)
		walk->failed = true;
	else if (abbrev->role == ROLE_TYPE)
		visit_type(walk, die, ref);
	else if (abbrev->role == ROLE_INLINED)
		visit_inlined(walk, die, ref);
	else if (abbrev->role == ROLE_VARIABLE)
		visit_variable(walk, die, ref);
	else
		visit_subprogram(walk, die, ref, pick->depth);
}

static void visit_all(struct walk *walk, const struct skim_pick *picks, size_t count)
{
	const struct cursor whole = rawdie_cursor(walk->unit, 0);

	for (const struct skim_pick *pick = picks; pick < picks + count && !walk->failed; pick++) {
		struct cursor cursor = whole;

		cursor.at += pick->offset;

		const struct abbrev *abbrev = rawdie_abbrev(&cursor, walk->unit);

		while (walk->frame->depth && walk->frame->depth >= pick->lowest)
			walk->frame--;
		if (!repeats_type(walk, abbrev, &cursor) &&
		    (abbrev->role != ROLE_VARIABLE || !walk->frame->depth))
			visit(walk, pick, abbrev, cursor);
	}
}

enum scan_outcome scanunit_walk(struct rawreader *reader, const struct rawunit *unit,
				const struct elffile *file, struct scanlog *log, bool *has_code)
{
	struct frame frames[SCANUNIT_MAX_DEPTH + 1];
	struct walk walk = { .reader = reader,
			     .unit = unit,
			     .file = file,
			     .log = log,
			     .frame = frames,
			     .strings_seed = hash_mix(1, (uintptr_t)unit->sections) };
	struct skim_pick picks[SKIM_BATCH];
	struct skim skim;

	frames[0] = (struct frame){ 0, NO_CODE };
	skim_begin(&skim, unit);
	for (size_t count; !walk.failed && (count = skim_next(&skim, picks));)
		visit_all(&walk, picks, count);
	spend(&walk, scanlog_flush(log));
	if (walk.failed || skim.cursor.failed)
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
