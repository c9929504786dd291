#include "dwarf/scan.h"

#include "dwarf/dwo.h"
#include "dwarf/lineheader.h"
#include "dwarf/parallel.h"
#include "dwarf/scanunit.h"

#include <inttypes.h>
#include <stdatomic.h>

/* A job is a run of units of about this size, whose pages are given back when it ends. */
#define JOB_BYTES (2 << 20)
#define MIN_JOBS 32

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
	GArray *jobs; /* of size_t: the position of each one's first unit, and the end */
	uint64_t bytes;
	atomic_bool over_budget;
};

/* One unit of the main file or its companion, being scanned. */
struct task {
	const struct run *run;
	struct scanner *scanner;
	size_t position;
	struct scan_result *result;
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

	/* elfutils 0.188 looks such references up in the wrong file. */
	if (unit->table->refers_to_supplement) {
		note_gap(task,
			 "%s refers to a DWARF 5 supplementary file, which cannot be read\n"
			 "run dwz without --dwarf-5",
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
	task->result->unit.root = dwo->unit->ref + dwo->unit->header_size;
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

	uint64_t offset = unit->root.slots[SLOT_STMT_LIST].number;
	bool readable = lineheader_read(&scanner->lines, unit->sections, alt ? alt->sections : NULL,
					offset);
	const uint8_t *start = sections_cursor(unit->sections, SECTION_LINE, offset).at;

	rawreader_spend(&scanner->reader, 4 * (lines->program.at - start));
	if (!readable) {
		note_damage(task, unit->header, "has no line table that can be read");
		return;
	}
	for (guint i = 0; i < lines->files->len && scanner->reader.budget >= 0; i++) {
		const char *path = g_array_index(lines->files, struct lineheader_path, i).name;

		if (path)
			rawreader_spend(&scanner->reader, scanlog_file(&scanner->log, path));
	}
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
	struct index_unit *summary = &task->result->unit;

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

static void mark(const struct scanlog *log, guint positions[SCAN_KINDS])
{
	for (enum scan_kind kind = 0; kind < SCAN_KINDS; kind++)
		positions[kind] = log->records[kind]->len;
}

static void scan_position(const struct run *run, struct scanner *scanner, size_t position)
{
	struct scan_result *result = &run->scan->results[position];
	struct task task = { run, scanner, position, result, false };

	result->log = &scanner->log;
	mark(&scanner->log, result->start);
	if (!scan_unit(&task, header_at(run, position)))
		scanlog_truncate(&scanner->log, result->start);
	mark(&scanner->log, result->end);
	result->unit.file_count = result->end[SCAN_FILES] - result->start[SCAN_FILES];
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

static void release_units(const struct unit_header *first, const struct unit_header *last)
{
	size_t size = last->ref - first->ref + last->bytes.size;

	if (first->list == last->list && !ref_in_types(last->ref) && size >= JOB_BYTES)
		sections_release(first->list->sections, SECTION_INFO,
				 (struct bytes){ first->bytes.data, size });
}

static void scan_job(void *data, size_t job, unsigned worker)
{
	struct run *run = data;
	struct scanner *scanner = &run->scan->scanners[worker];
	const size_t *bounds = &g_array_index(run->jobs, size_t, job);

	if (!scanner->started)
		start_scanner(scanner, run);
	for (size_t position = bounds[0]; position < bounds[1] && !run->over_budget; position++) {
		scan_position(run, scanner, position);
		if (scanner->reader.budget < 0)
			run->over_budget = true;
	}
	release_units(header_at(run, bounds[0]), header_at(run, bounds[1] - 1));
}

/* A skeleton is tiny, but stands for a whole file. */
static uint64_t weight_of(const struct unit_header *header)
{
	const uint64_t typical_dwo_size = 64 << 10;

	return header->type == DW_UT_skeleton ? typical_dwo_size : header->bytes.size;
}

static void plan_jobs(struct run *run)
{
	size_t count = run->scan->count;

	for (size_t position = 0; position < count; position++)
		run->bytes += weight_of(header_at(run, position));

	const uint64_t job_bytes = MIN(JOB_BYTES, run->bytes / MIN_JOBS);
	uint64_t filled = job_bytes;

	for (size_t position = 0; position < count; position++) {
		if (filled >= job_bytes) {
			g_array_append_val(run->jobs, position);
			filled = 0;
		}
		filled += weight_of(header_at(run, position));
	}
	g_array_append_val(run->jobs, count);
}

static char *describe_gap(const struct run *run)
{
	const struct scanner *first = NULL;
	size_t count = 0;

	for (unsigned i = 0; i < PARALLEL_MAX_WORKERS; i++) {
		const struct scanner *scanner = &run->scan->scanners[i];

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

struct scan *scan_run(const struct elffile *file, const struct unitlist *units, GError **error)
{
	g_autoptr(GArray) jobs = g_array_new(false, false, sizeof(size_t));
	g_autoptr(scan) found = g_new0(struct scan, 1);
	struct run run = { .file = file, .units = units, .scan = found, .jobs = jobs };

	found->count = units->headers->len + (units->alt ? units->alt->headers->len : 0);
	found->scanners = g_new0(struct scanner, PARALLEL_MAX_WORKERS);
	found->results = g_try_new0(struct scan_result, found->count + 1);
	if (!found->results) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "there is not enough memory for the units of %s", file->path);
		return NULL;
	}
	plan_jobs(&run);
	parallel_run(scan_job, &run, jobs->len - 1, run.bytes, "indexing debug info");
	if (run.over_budget) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "%s is damaged: its debug info expands to over %d times its size",
			    file->path, RAWREADER_STEPS_PER_BYTE);
		return NULL;
	}
	found->gap = describe_gap(&run);
	for (unsigned i = 0; i < PARALLEL_MAX_WORKERS; i++)
		found->has_split_units |= found->scanners[i].has_split_units;
	return g_steal_pointer(&found);
}

void scan_free(struct scan *scan)
{
	if (!scan)
		return;
	for (unsigned i = 0; i < PARALLEL_MAX_WORKERS; i++) {
		struct scanner *scanner = &scan->scanners[i];

		if (!scanner->started)
			continue;
		rawreader_clear(&scanner->reader);
		scanlog_clear(&scanner->log);
		lineheader_clear(&scanner->lines);
		g_free(scanner->gap);
	}
	g_free(scan->scanners);
	g_free(scan->results);
	g_free(scan->gap);
	g_free(scan);
}
