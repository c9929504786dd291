#include "probe/resolve/locate.h"

#include "dwarf/base/closest.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/lookup/pattern.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/point.h"
#include "probe/resolve/hint.h"
#include "probe/resolve/pages.h"
#include "probe/resolve/place.h"
#include "probe/resolve/source.h"
#include "tracefs/kallsyms.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define NEARBY_LINES 200
#define SPARE_COPIES 64
#define MARKER_PREFIX "sdt_"

struct job {
	const struct query *query;
	const struct spec *spec;
	struct located *located;
	bool (*find)(const struct job *job, GError **error);
	guint enough; /* see struct instances_query */
};

void locate_clear(struct located *located)
{
	g_clear_pointer(&located->sites, g_ptr_array_unref);
	g_clear_pointer(&located->listings, g_ptr_array_unref);
	instances_clear(&located->copies);
	g_clear_pointer(&located->command, g_free);
	g_clear_pointer(&located->markers, g_array_unref);
	g_clear_pointer(&located->notes, g_ptr_array_unref);
}

static bool find_sites(const struct job *job, GError **error);

static bool find_copies(const struct job *job, GError **error)
{
	struct instances_query wanted = { job->spec->name, job->spec->file, job->query->no_inlines,
					  job->enough, job->find == find_sites };

	return instances_find(job->located->target->binary, &wanted, &job->located->copies,
			      job->located->notes, error);
}

/* A function beats a file of the same name. The name's look only chooses which failure to report.
 */
static bool find_listings(const struct job *job, GError **error)
{
	struct located *located = job->located;
	bool is_file_like = !job->spec->file && spec_looks_like_file(job->spec->name);
	g_autoptr(GError) cause = NULL;

	if (find_copies(job, is_file_like ? NULL : &cause))
		return (located->listings = listing_of_functions(&located->copies, error));
	located->copies.by_glob = false;
	if (is_file_like || (!job->spec->file && cause->code == FAILURE_NOT_FOUND))
		located->listings = listing_of_files(located->target->binary, job->spec->name,
						     is_file_like ? &cause : NULL);
	if (!located->listings)
		g_propagate_error(error, g_steal_pointer(&cause));
	return located->listings;
}

bool locate_refuse_line(const struct listing *listing, const struct spec *spec, GError **error)
{
	unsigned line = listing->declared_line + spec->number;
	g_autoptr(GArray) lines = listing->function
					  ? listing_lines(listing, listing->declared_line, UINT_MAX)
					  : listing_lines(listing, line - MIN(line, NEARBY_LINES),
							  line + NEARBY_LINES);
	g_autoptr(GString) nearest = g_string_new(NULL);
	guint after = 0;

	while (after < lines->len && g_array_index(lines, unsigned, after) < line)
		after++;
	for (guint i = after - (after > 0); i <= after && i < lines->len; i++) {
		struct spec other = { .name = spec->name,
				      .file = spec->file,
				      .part = PART_LINE,
				      .last_line = UINT_MAX,
				      .number = g_array_index(lines, unsigned, i) -
						listing->declared_line };
		g_autofree char *point = spec_format_point(&other);

		g_string_append_printf(nearest, "%s%s", nearest->len ? " and " : "", point);
	}
	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "there is no code at %s:%" PRIu64 " that starts a statement", spec->name,
		    spec->number);
	if (listing->function)
		failure_hint(error, "that is line %u of %s", line, listing->file->name);
	failure_hint(error,
		     nearest->len ? "the nearest lines that have some: %s"
				  : "nor at any line near it; -L shows the lines that have some",
		     nearest->str);
	return false;
}

static bool add_matching_lines(const struct job *job, const struct listing *listing, GError **error)
{
	g_autoptr(source) source =
		source_open(listing->binary, listing->file, job->query->source, error);
	g_autoptr(GArray) lines =
		source ? listing_lines(listing, listing->declared_line, UINT_MAX) : NULL;

	for (guint i = 0; lines && i < lines->len; i++) {
		unsigned line = g_array_index(lines, unsigned, i);
		const char *text = source_line(source, line);

		if (text && source_line_matches(text, job->spec->pattern) &&
		    !listing_add_sites(listing, line, job->located->sites, error))
			return false;
	}
	return source;
}

static bool have_same_function(const struct site *a, const struct site *b)
{
	struct site_description first, second;

	site_describe(a, &first);
	site_describe(b, &second);

	g_autofree char *first_name = first.function;
	g_autofree char *second_name = second.function;

	return g_strcmp0(first_name, second_name) == 0 &&
	       first.declared_line == second.declared_line;
}

/*
 * Units reach one header through symbolic links, or from folders that -fdebug-prefix-map has made
 * relative. Without the files, a path that may be the other's end must also have the same code.
 */
static bool is_one_file(const struct source_file *a, const struct source_file *b,
			const struct site *in_a, const struct site *in_b)
{
	struct stat first, second;

	if (a->path[0] == '/' && b->path[0] == '/' && stat(a->path, &first) == 0 &&
	    stat(b->path, &second) == 0)
		return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
	return (pattern_matches_file(a->path, b) || pattern_matches_file(b->path, a)) &&
	       have_same_function(in_a, in_b);
}

static bool find_lines(const struct job *job, GError **error)
{
	const struct spec *spec = job->spec;
	GPtrArray *sites = job->located->sites;
	const struct listing *first = NULL;

	if (!find_listings(job, error) ||
	    !fold_check(job->located->copies.all, job->query->force, job->located->notes, error))
		return false;
	for (guint i = 0; i < job->located->listings->len; i++) {
		const struct listing *listing = job->located->listings->pdata[i];
		guint before = sites->len;

		if (spec->part == PART_PATTERN
			    ? !add_matching_lines(job, listing, error)
			    : !listing_add_sites(listing, listing->declared_line + spec->number,
						 sites, error))
			return false;
		if (sites->len > before && first && !listing->function &&
		    !is_one_file(first->file, listing->file, sites->pdata[0], sites->pdata[before]))
			return fail(
				error,
				"'%s' is ambiguous: it could be %s or %s\ngive more of its path",
				spec->name, first->file->path, listing->file->path);
		if (sites->len > before && !first)
			first = listing;
	}
	if (!sites->len && spec->part == PART_PATTERN)
		return fail(
			error,
			"no line of %s that has code matches '%s'\na pattern must match the whole line, as '*%s*' would; -L shows the lines",
			spec->name, spec->pattern, spec->pattern);
	return sites->len || locate_refuse_line(job->located->listings->pdata[0], spec, error);
}

bool locate_address(const struct target *target, uint64_t number, uint64_t *address, GError **error)
{
	struct binary *binary = target->binary;
	uint64_t text;

	*address = number;
	if (binary->kind == BINARY_USER)
		return elffile_address_of(binary->file, number, address) ||
		       fail(error,
			    "0x%" PRIx64
			    " is not the offset of any code in %s\nan address in a binary is a file offset",
			    number, binary->path);
	if (binary->kind == BINARY_MODULE && binary->file)
		return fail(error,
			    "a module has no fixed addresses\nname a function and an offset");
	if (!binary->file || !target->is_running_kernel)
		return true;

	const struct symbol *linked =
		symtab_named(binary_symtab(binary), kallsyms_text_name(), NULL);

	if (!linked)
		return fail(error, "%s has no symbol %s, so it is not a kernel", binary->path,
			    kallsyms_text_name());
	if (!kallsyms_text(&text, error))
		return false;
	*address = number - text + linked->address;
	return true;
}

static bool find_address(const struct job *job, GError **error)
{
	struct located *located = job->located;
	uint64_t address;
	struct site *site = locate_address(located->target, job->spec->address, &address, error)
				    ? point_at_address(located->target->binary, address, error)
				    : NULL;

	if (!site)
		return false;
	g_ptr_array_add(located->sites, site);
	if (job->spec->part != PART_RETURN)
		return placement_settle(site, error);
	if (address != site->function->entry || site->function->role == ROLE_COLD)
		return fail(error,
			    "0x%" PRIx64 " is not a function's entry, where a return probe must be",
			    job->spec->address);

	g_autofree char *name = function_name(site->function) ?: site_label(site);
	struct function_instance copy = { .function = site->function,
					  .scope = site->scope,
					  .name = name };
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	g_ptr_array_add(all, &copy);
	g_ptr_array_unref(located->sites);
	return (located->sites = point_in_functions(&(struct instances){ .all = all }, POINT_RETURN,
						    0, place_return_options(job->query), false,
						    located->notes, error));
}

static bool marker_matches(const struct spec *spec, const struct marker *marker)
{
	g_autofree char *group = g_strconcat(MARKER_PREFIX, marker->provider, NULL);

	return fnmatch(spec->name, marker->name, 0) == 0 &&
	       (!spec->provider || fnmatch(spec->provider, group, 0) == 0 ||
		fnmatch(spec->provider, marker->provider, 0) == 0);
}

static bool find_markers(const struct job *job, GError **error)
{
	struct located *located = job->located;
	struct binary *binary = located->target->binary;
	g_autoptr(GArray) markers = sdt_notes_read(binary);

	located->markers = g_array_new(false, false, sizeof(struct marker));
	for (guint i = 0; i < markers->len; i++) {
		const struct marker *marker = &g_array_index(markers, struct marker, i);

		if (!marker_matches(job->spec, marker))
			continue;

		struct site *site = sdt_site(binary, marker, located->notes, error);

		if (!site)
			return false;
		g_ptr_array_add(located->sites, site);
		g_array_append_vals(located->markers, marker, 1);
	}
	if (located->sites->len)
		return true;

	g_autofree char *point = spec_format_point(job->spec);
	struct closest *closest = closest_new(job->spec->name);

	g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
		    "'%s' was not found: it is neither a marker nor a saved probe of %s", point,
		    binary->path);
	for (guint i = 0; i < markers->len; i++)
		closest_offer(closest, g_array_index(markers, struct marker, i).name);
	closest_hint(closest, error);
	failure_hint(
		error,
		"-F '%%*' lists the markers, and --cache -l the saved probes, which can be added but not traced");
	return false;
}

static bool find_in_functions(const struct job *job, GError **error)
{
	const struct spec *spec = job->spec;
	struct located *located = job->located;
	enum point_kind kind = spec->part == PART_RETURN   ? POINT_RETURN
			       : spec->part == PART_OFFSET ? POINT_OFFSET
							   : POINT_ENTRY;

	if (!find_copies(job, error)) {
		if (spec_looks_like_file(spec->name))
			failure_hint(error, "a source file needs a line: %s:LINE", spec->name);
		return false;
	}
	g_ptr_array_unref(located->sites);
	return (located->sites = point_in_functions(&located->copies, kind, spec->number,
						    place_return_options(job->query),
						    job->query->force, located->notes, error));
}

static bool find_sites(const struct job *job, GError **error)
{
	const struct spec *spec = job->spec;

	if (spec->kind != SPEC_NAME)
		return spec->kind == SPEC_MARKER ? find_markers(job, error)
						 : find_address(job, error);

	bool is_line = spec->part == PART_PATTERN || (spec->part == PART_LINE && spec->number);

	if (!(is_line ? find_lines(job, error) : find_in_functions(job, error)))
		return false;

	/* Copies in the units that could not be read would be missed. */
	const char *gap = binary_debuginfo_gap(job->located->target->binary);

	if (gap)
		g_ptr_array_add(
			job->located->notes,
			g_strconcat(
				"part of the debug info is missing, so inlined copies may be missed\n",
				gap, NULL));
	return true;
}

static bool find_afresh(struct target *target, const struct job *job, GError **error)
{
	locate_clear(job->located);
	*job->located = (struct located){ .target = target,
					  .command = hint_command(job->query, target),
					  .sites = site_array(),
					  .notes = g_ptr_array_new_with_free_func(g_free) };
	return job->find(job, error) && pages_check(target, job->query, job->located->sites, error);
}

static guint count_live_sites(const struct job *job)
{
	const struct located *located = job->located;
	guint count = 0;

	for (guint i = 0; i < located->sites->len; i++)
		count += job->query->setting.has_init_text ||
			 !place_is_init_text(located->target, located->sites->pdata[i]);
	return count;
}

/*
 * A pattern may have millions of copies, so a few more than the limit are tried first. Copies can
 * turn out to have no site, and then the search starts over for more of them.
 */
static bool attempt(struct target *target, void *data, GError **error)
{
	struct job job = *(const struct job *)data;
	uint64_t limit = job.find == find_sites ? job.query->max_sites : UINT64_MAX;
	const uint64_t wanted = MIN(limit, G_MAXUINT) * 9 / 8 + SPARE_COPIES;

	for (uint64_t enough = wanted;;) {
		g_autoptr(GError) cause = NULL;

		job.enough = enough < G_MAXUINT / 8 ? enough : 0;

		bool is_found = find_afresh(target, &job, error ? &cause : NULL);

		if (!job.located->copies.is_partial) {
			if (cause)
				g_propagate_error(error, g_steal_pointer(&cause));
			return is_found;
		}

		guint count = is_found ? count_live_sites(&job) : 0;

		if (count > limit)
			return fail(error,
				    "that is at least %u sites, more than the limit of %" PRIu64
				    "\n"
				    "narrow the spec, or raise the limit with --max-probes",
				    count, limit);
		enough = enough * wanted / MAX(count, wanted / 4);
	}
}

bool locate_in(struct target *target, const struct query *query, const struct spec *spec,
	       struct located *located, GError **error)
{
	return attempt(target, &(struct job){ query, spec, located, find_sites, 0 }, error);
}

static bool try_targets(struct targets *targets, const struct request *request, struct job job,
			GError **error)
{
	return target_try(targets, request, job.spec->name, attempt, &job, error);
}

bool locate_sites(struct targets *targets, const struct request *request, const struct spec *spec,
		  struct located *located, GError **error)
{
	return try_targets(targets, request,
			   (struct job){ targets->query, spec, located, find_sites, 0 }, error);
}

bool locate_listings(struct targets *targets, const struct request *request,
		     const struct spec *spec, struct located *located, GError **error)
{
	return try_targets(targets, request,
			   (struct job){ targets->query, spec, located, find_listings, 0 }, error);
}

bool locate_instances(struct targets *targets, const struct request *request,
		      const struct spec *spec, struct located *located, GError **error)
{
	return try_targets(targets, request,
			   (struct job){ targets->query, spec, located, find_copies, 0 }, error);
}
