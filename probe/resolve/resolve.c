#include "probe/resolve/resolve.h"

#include "dwarf/base/progress.h"
#include "dwarf/vars/frame.h"
#include "probe/base/naming.h"
#include "probe/resolve/field.h"
#include "probe/resolve/grouping.h"
#include "probe/resolve/place.h"
#include "probe/resolve/saved.h"
#include "tracefs/fetch.h"

#include <inttypes.h>
#include <string.h>

/* How one argument fared over all sites. */
struct tally {
	const struct field *first_miss;
	unsigned misses;
	bool is_found;
};

struct job {
	const struct query *query;
	const struct spec *spec;
	struct located *located;
	struct plan *plan;
	struct grouping *grouping;
	GHashTable *tallies; /* by the argument's text */
	GPtrArray *missed; /* the tallies that have misses, in order */
	GPtrArray *field_lists;
	unsigned sites, init_sites;
};

static char *stem_of(const struct job *job, const struct site *site, const struct marker *marker)
{
	const struct spec *spec = job->spec;
	const GPtrArray *listings = job->located->listings;
	bool is_in_file = listings && !((struct listing *)listings->pdata[0])->function;
	const struct site *first = job->located->sites->pdata[0];
	g_autofree char *absolute = g_strdup_printf("abs_%" PRIx64, spec->address);
	const char *name = spec->event
				   ?: marker		     ? marker->name
			      : spec->kind == SPEC_ADDRESS   ? absolute
			      : is_in_file		     ? first->name
			      : job->located->copies.by_glob ? site->name
							     : spec->name;
	g_autofree char *identifier = naming_identifier(name ?: "");
	g_autofree char *line =
		spec->part == PART_LINE && spec->number && !is_in_file && !spec->event
			? g_strdup_printf("_L%" PRIu64, spec->number)
			: NULL;

	return naming_fit(*identifier ? identifier : "event",
			  line
				  ?: spec->part == PART_RETURN ? "__return"
							       : "",
			  DEFINITION_MAX_NAME);
}

static char *group_of(const struct job *job, const struct marker *marker)
{
	const struct binary *binary = job->located->target->binary;

	if (job->spec->group)
		return naming_fit(job->spec->group, "", DEFINITION_MAX_NAME);
	if (!marker)
		return binary->kind == BINARY_USER ? naming_group(binary->path) : g_strdup("probe");

	g_autofree char *text = g_strconcat("sdt_", marker->provider, NULL);
	g_autofree char *group = naming_identifier(text);

	return naming_fit(group, "", DEFINITION_MAX_NAME);
}

static unsigned record_size(const struct event_def *def, const struct event_arg *more)
{
	struct fetch_type type;
	unsigned size = 0;

	for (guint i = 0; i <= def->args->len; i++)
		if (fetch_type_of(i < def->args->len ? def->args->pdata[i] : more, &type, NULL))
			size += type.size * MAX(type.count, 1);
	return size;
}

static void add_argument(const struct job *job, const struct site *site, struct field *field,
			 struct event_def *def)
{
	struct lowered lowered = { g_strdup(field->fetch),
				   field->fetch ? g_strdup(field->type) : NULL, NULL };
	g_autoptr(GError) error = NULL;

	if (field->value &&
	    !lower_value(&field->where, field->value, field->type, &lowered, &error)) {
		field_give_up(field, site, error->message);
		return;
	}
	if (field->is_bare_result && !field->name && field->value &&
	    field->value->kind == VALUE_REGISTER)
		g_clear_pointer(&lowered.type, g_free);

	struct event_arg arg = { field->name, lowered.fetch, lowered.type };

	if (field->is_implied && (def->args->len == DEFINITION_MAX_ARGS ||
				  record_size(def, &arg) > DEFINITION_MAX_RECORD))
		field_give_up(field, site, "does not fit the kernel's record");
	else
		definition_add_arg(def, arg.name, arg.fetch, arg.type);
	if (lowered.caveat && !field->problem)
		plan_warn(job->plan, "'%s' %s", field->text, lowered.caveat);
	g_free(lowered.fetch);
	g_free(lowered.type);
}

static void count_field(struct job *job, const struct field *field)
{
	char *key = g_strconcat(field->is_implied ? " " : "", field->text, ":", field->type, NULL);
	struct tally *tally = g_hash_table_lookup(job->tallies, key);

	if (tally) {
		g_free(key);
	} else {
		tally = g_new0(struct tally, 1);
		g_hash_table_insert(job->tallies, key, tally);
	}
	tally->is_found |= !field->problem;
	if (field->problem && !tally->misses++) {
		tally->first_miss = field;
		g_ptr_array_add(job->missed, tally);
	}
}

/* What the line "Added new event" shows: `depth id=it->id`. */
static void append_label(GString *summary, const struct field *field)
{
	g_string_append(summary, summary->len ? " " : "");
	if (field->name && (strcmp(field->name, field->text) != 0))
		g_string_append_printf(summary, "%s=", field->name);
	g_string_append(summary, field->text);
	if (field->type && !field->is_implied)
		g_string_append_printf(summary, ":%s", field->type);
}

static bool add_fields(struct job *job, const struct site *site, const struct marker *marker,
		       struct plan_site *record, GString *summary, GError **error)
{
	bool is_trace = job->query->purpose == PURPOSE_TRACE;
	GPtrArray *fields = field_list(job->spec, site, marker, is_trace, error);

	if (!fields)
		return false;
	g_ptr_array_add(job->field_lists, fields);
	for (guint i = 0; i < fields->len; i++) {
		struct field *field = fields->pdata[i];

		if (!field->problem && !is_trace)
			add_argument(job, site, field, record->def);
		count_field(job, field);
		if (!field->problem)
			append_label(summary, field);
	}
	if (is_trace)
		record->fields = g_ptr_array_ref(fields);
	return true;
}

static bool add_site(struct job *job, struct site *site, const struct marker *marker,
		     GError **error)
{
	const struct target *target = job->located->target;
	const struct query *query = job->query;

	if (query->purpose != PURPOSE_BOOT && place_is_init_text(target, site)) {
		job->init_sites++;
		return true;
	}
	if (field_needs_frame(job->spec))
		frame_skip_prologue(site);

	struct event_def *def = place_define(target, site, marker, error);

	if (!def)
		return false;

	g_autofree char *group = group_of(job, marker);
	g_autofree char *stem = stem_of(job, site, marker);
	g_autoptr(GString) summary = g_string_new(NULL);
	g_autoptr(plan_site) record = plan_site_new(def);

	place_record(target, site, record);
	if (query->describes_sites) {
		place_describe(site, record);
		report_verbose("site %s, at 0x%" PRIx64, record->point, site->address);
	}
	record->optional = target->binary->kind != BINARY_USER &&
			   (job->located->copies.by_glob || job->located->sites->len > 1);
	if (!add_fields(job, site, marker, record, summary, error))
		return false;
	grouping_add(job->grouping, group, stem, job->located->copies.by_glob ? site->name : NULL,
		     summary->str, g_steal_pointer(&record));
	job->sites++;
	return true;
}

static void hint_variables(const struct job *job, GError **error)
{
	const struct binary *binary = job->located->target->binary;
	const char *option = binary->kind == BINARY_USER     ? "-x"
			     : binary->kind == BINARY_MODULE ? "-m"
							     : "-k";
	g_autofree char *point = spec_format_point(job->spec);
	g_autofree char *quoted =
		point[strspn(point, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.:/@+%")]
			? g_shell_quote(point)
			: g_strdup(point);
	g_autofree char *target =
		binary->file ? g_strdup_printf("%s %s ", option, binary->path) : g_strdup("");

	if ((((struct site *)job->located->sites->pdata[0])->scope || !binary->file) &&
	    job->spec->part != PART_RETURN)
		failure_hint(
			error,
			"`probe %s-V %s --range` lists the variables, and where each can be recorded",
			target, quoted);
}

static bool judge_misses(const struct job *job, GError **error)
{
	for (guint i = 0; i < job->missed->len; i++) {
		const struct tally *tally = job->missed->pdata[i];
		const struct field *field = tally->first_miss;
		int length = (int)strcspn(field->problem, "\n");

		bool is_found =
			tally->is_found || (!field->is_implied && tally->misses < job->sites);

		if (!field->is_implied && !is_found) {
			g_set_error_literal(error, FAILURE, FAILURE_REFUSED, field->problem);
			hint_variables(job, error);
			return false;
		}
		if (is_found)
			plan_warn(job->plan, "'%s' is missing at %u of %u sites%s\n%.*s",
				  field->text, tally->misses, job->sites,
				  job->query->purpose == PURPOSE_TRACE
					  ? ""
					  : ", which form an event of their own",
				  length, field->problem);
		else
			plan_warn(job->plan, "left out '%s'\n%.*s", field->text, length,
				  field->problem);
	}
	return true;
}

static bool judge_init_text(const struct job *job, GError **error)
{
	if (!job->sites)
		return fail(
			error,
			"'%s' is init text: it runs only while the kernel boots, and has been freed\n"
			"-D with --bootconfig writes a probe for the next boot",
			job->spec->name ?: "that address");
	if (job->init_sites)
		plan_warn(job->plan,
			  "skipped %u of %u sites: they are init text, which was freed after boot",
			  job->init_sites, job->init_sites + job->sites);
	return true;
}

static void warn_of_target(const struct query *query, const struct target *target,
			   struct plan *plan)
{
	g_autofree char *build = identity_label(&target->record.id);

	if (target->is_deleted)
		plan_warn(
			plan,
			"%s was updated or deleted after process %d started: restart the process to run the new file\n"
			"probing the old one (%s), which it still runs",
			target->binary->path, query->pid, build);
	if (query->pid && target->binary->kind == BINARY_USER && query->purpose == PURPOSE_INSTALL)
		plan_warn(plan,
			  "a uprobe fires for every process that maps the file, not only for %d\n"
			  "`perf record -p %d` or `probe -p %d --trace` keep to that one",
			  query->pid, query->pid, query->pid);
}

static bool add_sites(struct job *job, GError **error)
{
	const struct located *located = job->located;
	bool is_done = true;

	for (guint i = 0; is_done && i < located->sites->len; i++) {
		progress_update("resolving sites", (double)i / located->sites->len);
		is_done = add_site(job, located->sites->pdata[i],
				   located->markers
					   ? &g_array_index(located->markers, struct marker, i)
					   : NULL,
				   error);
	}
	progress_end();
	return is_done;
}

bool resolve_located(const struct query *query, const struct spec *spec, struct located *located,
		     struct plan *plan, GError **error)
{
	const struct target *target = located->target;
	g_autoptr(grouping) grouping = grouping_new(&target->record, spec, query);
	g_autoptr(GHashTable) tallies =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GPtrArray) missed = g_ptr_array_new();
	g_autoptr(GPtrArray) field_lists =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	struct job job = {
		query, spec, located, plan, grouping, tallies, missed, field_lists, 0, 0
	};

	if (target->is_cached_copy && query->purpose >= PURPOSE_INSTALL)
		return fail(
			error,
			"%s is gone, so it cannot take a probe\nif a process still runs it, name that with -p",
			target->binary->path);
	for (guint i = 0; i < located->notes->len; i++)
		plan_warn(plan, "%s", (char *)located->notes->pdata[i]);
	warn_of_target(query, target, plan);
	return add_sites(&job, error) && judge_init_text(&job, error) &&
	       judge_misses(&job, error) && grouping_finish(grouping, plan, error);
}

bool resolve_request(struct targets *targets, const struct request *request, struct plan *plan,
		     GError **error)
{
	g_autoptr(spec) spec = spec_parse(request->text, error);
	g_auto(located) located = { 0 };
	g_autoptr(GError) cause = NULL;
	bool is_saved = false;

	if (!spec)
		return false;
	if (locate_sites(targets, request, spec, &located, &cause) &&
	    resolve_located(targets->query, spec, &located, plan, &cause))
		return true;
	if (targets->query->purpose != PURPOSE_TRACE &&
	    !saved_replay(targets, request, spec, plan, &is_saved, error))
		return false;
	if (!is_saved)
		g_propagate_error(error, g_steal_pointer(&cause));
	return is_saved;
}

bool resolve_check_size(const struct query *query, const struct plan *plan, GError **error)
{
	uint64_t limit = query->max_sites;
	uint64_t sites = 0;

	for (guint i = 0; i < plan->add->len; i++)
		sites += ((struct plan_event *)plan->add->pdata[i])->sites->len;
	return sites <= limit ||
	       fail(error,
		    "that is %" PRIu64 " sites, more than the limit of %" PRIu64 "\n"
		    "narrow the spec, or allow them with --max-probes %" PRIu64,
		    sites, limit, sites);
}

bool resolve_all(struct targets *targets, const GArray *requests, struct plan *plan, GError **error)
{
	for (guint i = 0; i < requests->len; i++)
		if (!resolve_request(targets, &g_array_index(requests, struct request, i), plan,
				     error))
			return false;
	return resolve_check_size(targets->query, plan, error);
}
