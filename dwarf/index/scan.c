#include "dwarf/index/scan.h"

#include "dwarf/base/parallel.h"
#include "dwarf/index/indexbuild.h"
#include "dwarf/index/scanunit.h"
#include "dwarf/read/dwo.h"

#include <inttypes.h>
#include <stdatomic.h>

/* A job is a run of units, and makes one part of the index. */
#define JOBS 32
#define MIN_JOB_BYTES (64 << 10)
/* The pages of the units are given back each time that this much has been read. */
#define RELEASE_BYTES (2 << 20)

/* One thread's state. */
struct scanner {
	bool started;
	struct rawreader reader;
	struct scanlog log;
	struct lineheader lines;
	char *gap; /* the first that it met, at the unit in position `gap_position` */
	size_t gap_position, gap_count;
	bool has_split_units;
};

struct run {
	const struct elffile *file;
	const struct unitlist *units;
	struct scan *scan;
	struct scanner scanners[PARALLEL_MAX_WORKERS];
	size_t jobs, bounds[JOBS + 1]; /* the position of each job's first unit, and the end */
	uint64_t bytes;
	atomic_bool over_budget, out_of_memory;
};

/* One unit of the main file or its companion, being scanned. */
struct task {
	const struct run *run;
	struct scanner *scanner;
	size_t position;
	struct index_unit summary;
	bool has_code;
};

static const struct unit_header *header_at(const struct run *run, size_t position)
{
	size_t in_main = run->units->headers->len;

	return position < in_main ? unitlist_at(run->units, position)
				  : unitlist_at(run->units->alt, position - in_main);
}

static void G_GNUC_PRINTF(2, 3) note_gap(struct task *task, const char *format, ...)
{
	struct scanner *scanner = task->scanner;
	va_list args;

	if (scanner->gap_count++)
		return;
	va_start(args, format);
	scanner->gap = g_strdup_vprintf(format, args);
	va_end(args);
	scanner->gap_position = task->position;
}

static bool note_damage(struct task *task, const struct unit_header *header, const char *what)
{
	note_gap(task, "%s is damaged: the unit at offset %#" PRIx64 " %s",
		 header->list->sections->path, ref_offset(header->ref), what);
	return false;
}

/* The functions that scan return false when what they logged must not be used. */
static bool scan_dies(struct task *task, const struct rawunit *unit)
{
	struct scanner *scanner = task->scanner;

	/* See supplement_use_gnu_forms(). */
	if (unit->table->refers_to_supplement) {
		note_gap(
			task,
			"%s refers to a supplementary file that it does not name, or by offsets of 64 bits",
			unit->sections->path);
		return false;
	}

	enum scan_outcome outcome = scanunit_walk(&scanner->reader, unit, task->run->file,
						  &scanner->log, &task->has_code);

	if (outcome == SCAN_DAMAGED)
		return note_damage(task, unit->header, "cannot be read");
	if (outcome == SCAN_NAMES_LOST)
		note_gap(
			task,
			"names in the unit at offset %#" PRIx64
			" of %s cannot be read: the file is damaged, or its dwz companion is missing",
			ref_offset(unit->header->ref), unit->sections->path);
	return true;
}

static bool scan_dwo(struct task *task, const struct rawunit *skeleton, const struct dwo *dwo,
		     struct rawreader *reader)
{
	for (guint i = 0; i < dwo->units->headers->len; i++) {
		const struct unit_header *header = unitlist_at(dwo->units, i);

		/* With LTO, one file holds the units of several skeletons. */
		if (header != dwo->unit && header->type != DW_UT_type &&
		    header->type != DW_UT_split_type)
			continue;

		struct rawunit *unit = rawreader_unit(reader, header);

		if (!unit)
			return note_damage(task, header, "cannot be read");
		rawdie_adopt_skeleton(unit, skeleton);
		if (!scan_dies(task, unit))
			return false;
	}
	task->summary.root = dwo->unit->ref + dwo->unit->header_size;
	return true;
}

static void scan_files(struct task *task, const struct rawunit *unit)
{
	struct scanner *scanner = task->scanner;
	const struct unitlist *alt = unit->header->list->alt;
	const struct lineheader *lines = &scanner->lines;

	if (!rawdie_has(&unit->root, SLOT_STMT_LIST) ||
	    !(task->has_code || scanunit_covers_code(&scanner->reader, unit, task->run->file)))
		return;

	uint64_t offset = rawdie_number(&unit->root, SLOT_STMT_LIST, 0);
	bool readable = lineheader_read(&scanner->lines, unit->sections, alt ? alt->sections : NULL,
					offset);
	const uint8_t *start = sections_cursor(unit->sections, SECTION_LINE, offset).at;

	rawreader_spend(&scanner->reader, 4 * (lines->program.at - start));
	if (!readable) {
		note_damage(task, unit->header, "has no line table that can be read");
		return;
	}
	rawreader_spend(&scanner->reader,
			scanlog_files(&scanner->log, lines, MAX(scanner->reader.budget, 0)));
}

static bool scan_split(struct task *task, const struct rawunit *skeleton)
{
	struct scanner *scanner = task->scanner;
	g_autoptr(GError) error = NULL;
	g_autoptr(dwo) split = dwo_open(skeleton, REF_FILE_FIRST_SPLIT + task->position, &error);

	scanner->has_split_units = true;
	if (!split) {
		note_gap(task, "%s", error->message);
		return false;
	}
	rawreader_allow(&scanner->reader, split->sections);

	bool scanned = scan_dwo(task, skeleton, split, &scanner->reader);

	if (scanned)
		scan_files(task, skeleton);
	/* Both point into the file, which is about to go. */
	rawreader_forget(&scanner->reader);
	scanlog_forget_names(&scanner->log);
	return scanned;
}

static bool scan_unit(struct task *task, const struct unit_header *header)
{
	struct index_unit *summary = &task->summary;

	*summary = (struct index_unit){ header->ref, header->ref + header->header_size, 0, 0 };
	if (header->header_size == header->bytes.size)
		return true;

	const struct rawunit *unit = rawreader_unit(&task->scanner->reader, header);

	if (!unit)
		return note_damage(task, header, "cannot be read");
	if (dwo_is_skeleton(unit))
		return scan_split(task, unit);
	if (!scan_dies(task, unit))
		return false;
	scan_files(task, unit);
	if (!unit->table->refers_outside && header->bytes.size <= UINT32_MAX)
		summary->standalone_size = header->bytes.size;
	return true;
}

static void scan_position(const struct run *run, struct scanner *scanner, size_t position)
{
	struct scanlog *log = &scanner->log;
	const struct scanlog_mark start = scanlog_mark(log);
	struct task task = { .run = run, .scanner = scanner, .position = position };

	if (!scan_unit(&task, header_at(run, position)))
		scanlog_truncate(log, start);
	task.summary.file_count = log->records[TABLE_FILES]->len - start.counts[TABLE_FILES];
	g_array_append_val(log->records[TABLE_UNITS], task.summary);
	rawreader_trim(&scanner->reader);
}

static void start_scanner(struct scanner *scanner, const struct run *run)
{
	rawreader_init(&scanner->reader);
	rawreader_allow(&scanner->reader, run->units->sections);
	if (run->units->alt)
		rawreader_allow(&scanner->reader, run->units->alt->sections);
	scanlog_init(&scanner->log, run->bytes);
	lineheader_init(&scanner->lines);
	scanner->started = true;
}

static void stop_scanner(struct scanner *scanner)
{
	if (!scanner->started)
		return;
	rawreader_clear(&scanner->reader);
	scanlog_clear(&scanner->log);
	lineheader_clear(&scanner->lines);
	g_free(scanner->gap);
}

/* False when they are too few as yet. */
static bool release_units(const struct unit_header *first, const struct unit_header *last)
{
	size_t size = last->ref - first->ref + last->bytes.size;

	if (size < RELEASE_BYTES)
		return false;
	if (first->list == last->list && !ref_in_types(last->ref))
		sections_release(first->list->sections, SECTION_INFO,
				 (struct bytes){ first->bytes.data, size });
	return true;
}

static void scan_job(void *data, size_t job, unsigned worker)
{
	struct run *run = data;
	struct scanner *scanner = &run->scanners[worker];

	if (!scanner->started)
		start_scanner(scanner, run);
	for (size_t position = run->bounds[job], kept = position;
	     position < run->bounds[job + 1] && !run->over_budget; position++) {
		scan_position(run, scanner, position);
		if (scanner->reader.budget < 0)
			run->over_budget = true;
		if (release_units(header_at(run, kept), header_at(run, position)))
			kept = position + 1;
	}
	if (!run->over_budget && !indexbuild_part(&scanner->log, &run->scan->regions[job]))
		run->out_of_memory = true;
	scanlog_drain(&scanner->log);
}

/* A skeleton is tiny, but stands for a whole file. */
static uint64_t weight_of(const struct unit_header *header)
{
	const uint64_t typical_dwo_size = 64 << 10;

	return header->type == DW_UT_skeleton ? typical_dwo_size : header->bytes.size;
}

/* The jobs shrink towards the end, so that the workers finish together. */
static void plan_jobs(struct run *run)
{
	const size_t count =
		run->units->headers->len + (run->units->alt ? run->units->alt->headers->len : 0);

	for (size_t position = 0; position < count; position++)
		run->bytes += weight_of(header_at(run, position));
	for (uint64_t position = 0, left = run->bytes; position < count;) {
		const uint64_t share = MAX(MIN_JOB_BYTES, 2 * left / (JOBS - run->jobs + 1));

		for (const uint64_t before = left; position < count && before - left < share;
		     position++)
			left -= weight_of(header_at(run, position));
		run->bounds[++run->jobs] = position;
	}
}

static char *describe_gap(const struct run *run)
{
	const struct scanner *first = NULL;
	size_t count = 0;

	for (unsigned i = 0; i < PARALLEL_MAX_WORKERS; i++) {
		const struct scanner *scanner = &run->scanners[i];

		count += scanner->gap_count;
		if (scanner->gap && (!first || scanner->gap_position < first->gap_position))
			first = scanner;
	}
	if (first && count > 1)
		return g_strdup_printf("%s\n%zu units are affected", first->gap, count);
	if (first)
		return g_strdup(first->gap);
	for (const struct unitlist *list = run->units; list; list = list->alt)
		if (list->cut_short)
			return g_strdup_printf("%s is damaged: only its first %u units can be read",
					       list->sections->path, list->headers->len);
	return NULL;
}

static bool finish(struct run *run, GError **error)
{
	struct scan *found = run->scan;
	g_autofree char *gap = describe_gap(run);

	if (run->over_budget)
		return fail(error,
			    "%s is damaged: its debug info expands to over %d times its size",
			    run->file->path, RAWREADER_STEPS_PER_BYTE);
	if (run->out_of_memory || !indexbuild_gap(gap, &found->regions[run->jobs]))
		return fail(error, "there is not enough memory to index %s", run->file->path);
	for (; found->count <= run->jobs; found->count++)
		found->parts[found->count] = region_bytes(&found->regions[found->count]);
	for (unsigned i = 0; i < PARALLEL_MAX_WORKERS; i++)
		found->has_split_units |= run->scanners[i].has_split_units;
	return true;
}

struct scan *scan_run(const struct elffile *file, const struct unitlist *units, GError **error)
{
	g_autoptr(scan) found = g_new0(struct scan, 1);
	struct run run = { .file = file, .units = units, .scan = found };

	G_STATIC_ASSERT(JOBS < INDEX_MAX_PARTS);
	plan_jobs(&run);
	parallel_run(scan_job, &run, run.jobs, run.bytes, "indexing debug info");

	bool finished = finish(&run, error);

	for (unsigned i = 0; i < PARALLEL_MAX_WORKERS; i++)
		stop_scanner(&run.scanners[i]);
	return finished ? g_steal_pointer(&found) : NULL;
}

void scan_free(struct scan *scan)
{
	for (size_t i = 0; scan && i < INDEX_MAX_PARTS; i++)
		region_clear(&scan->regions[i]);
	g_free(scan);
}
