#include "probe/resolve/resolve.h"

#include "dwarf/base/progress.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/landings.h"
#include "dwarf/sites/point.h"
#include "dwarf/sites/returns.h"
#include "dwarf/vars/call_identity.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/go_values.h"
#include "dwarf/vars/local.h"
#include "dwarf/vars/sdt.h"
#include "dwarf/vars/stand_in.h"
#include "probe/base/naming.h"
#include "probe/plan/raw.h"
#include "probe/resolve/pages.h"
#include "probe/resolve/place.h"
#include "probe/typing/fetches.h"

#include <inttypes.h>
#include <string.h>

static void free_site(void *data)
{
	struct resolved_site *site = data;

	g_clear_pointer(&site->place, plan_site_free);
	g_clear_pointer(&site->fields, g_ptr_array_unref);
	g_clear_pointer(&site->marker_arguments, g_ptr_array_unref);
	g_free(site->group);
	g_free(site->stem);
	g_free(site);
}

static struct resolution *resolution_new(struct spec *spec)
{
	struct resolution resolution = { .spec = spec,
					 .text = spec ? spec_format(spec) : NULL,
					 .sites = g_ptr_array_new_with_free_func(free_site),
					 .entries = g_ptr_array_new_with_free_func(free_site),
					 .awaited = g_hash_table_new(NULL, NULL),
					 .entry_sites = g_hash_table_new_full(
						 NULL, NULL, NULL, (GDestroyNotify)site_free) };

	return g_memdup2(&resolution, sizeof(resolution));
}

static void free_call(struct callgraph_function *function)
{
	g_hash_table_unref(function->callees);
	g_hash_table_unref(function->landings);
	g_ptr_array_unref(function->go_betweens);
	g_ptr_array_unref(function->successors);
	g_free(function->name);
	g_free(function);
}

void resolve_free(struct resolution *resolution)
{
	g_ptr_array_unref(resolution->sites);
	g_ptr_array_unref(resolution->entries);
	g_hash_table_unref(resolution->awaited);
	g_hash_table_unref(resolution->entry_sites);
	g_clear_pointer(&resolution->call, free_call);
	locate_clear(&resolution->located);
	g_clear_pointer(&resolution->spec, spec_free);
	g_free(resolution->text);
	g_free(resolution);
}

static struct resolved_site *append_site(GPtrArray *sites, struct plan_site *place)
{
	struct resolved_site *site = g_new0(struct resolved_site, 1);

	site->place = place;
	g_ptr_array_add(sites, site);
	return site;
}

static char *stem_of(const struct resolution *resolution, const struct site *site,
		     const struct marker *marker)
{
	const struct spec *spec = resolution->spec;
	const GPtrArray *listings = resolution->located.listings;
	bool is_in_file = listings && !((struct listing *)listings->pdata[0])->function;
	const struct site *first = resolution->located.sites->pdata[0];
	g_autofree char *absolute = g_strdup_printf("abs_%" PRIx64, spec->address);
	const char *name = spec->event
				   ?: marker			   ? marker->name
			      : spec->kind == SPEC_ADDRESS	   ? absolute
			      : is_in_file			   ? first->name
			      : resolution->located.copies.by_glob ? site->name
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

static char *group_of(const struct resolution *resolution, const struct marker *marker)
{
	const struct binary *binary = resolution->located.target->binary;

	if (resolution->spec->group)
		return naming_fit(resolution->spec->group, "", DEFINITION_MAX_NAME);
	if (!marker)
		return binary->kind == BINARY_USER ? naming_group(binary->path) : g_strdup("probe");

	g_autofree char *text = g_strconcat("sdt_", marker->provider, NULL);
	g_autofree char *group = naming_identifier(text);

	return naming_fit(group, "", DEFINITION_MAX_NAME);
}

/* Appends it to `sites`, as yet without fields. */
static struct resolved_site *place_site(const struct resolution *resolution,
					const struct query *query, const struct site *site,
					const struct marker *marker, GPtrArray *sites,
					GError **error)
{
	const struct located *located = &resolution->located;
	const struct spec *spec = resolution->spec;
	struct event_def *def =
		place_check_wide_nop(site, query->setting.is_live ? NULL : located->notes, error)
			? place_define(located->target, site, marker, error)
			: NULL;

	if (!def)
		return NULL;

	struct resolved_site *resolved = append_site(sites, plan_site_new(def));

	resolved->site = site;
	resolved->where = fetches_lowering(site);
	resolved->function = located->copies.by_glob ? site->name : NULL;
	resolved->exactness = (struct exactness){ true, g_intern_string(site->why_approximate) };
	resolved->group = spec ? group_of(resolution, marker) : g_strdup("probe");
	resolved->stem = spec ? stem_of(resolution, site, marker) : g_strdup("line");
	resolved->place->optional = located->target->binary->kind != BINARY_USER &&
				    (!spec || located->copies.by_glob || located->sites->len > 1);
	place_record(located->target, site, resolved->place);
	if (query->describes_sites) {
		place_describe(site, resolved->place);
		report_verbose("site %s, at 0x%" PRIx64, resolved->place->point, site->address);
	}
	return resolved;
}

static bool check_position(const struct site *site, GError **error)
{
	g_autoptr(value) position = call_identity_position(site);

	if (function_language(site->function)->moves_stacks &&
	    !go_values_follows_convention(site->function))
		return fail(
			error,
			"the code does not keep its goroutine in a register, as assembly need not");
	return position->kind != VALUE_UNAVAILABLE || fail(error, "the call %s", position->reason);
}

static const struct site *entry_of(struct resolution *resolution, struct function *function,
				   GError **error)
{
	struct site *entry = g_hash_table_lookup(resolution->entry_sites, function);

	if (!entry && (entry = entry_sites_of_code(function, error))) {
		local_skip_prologue(entry);
		g_hash_table_insert(resolution->entry_sites, function, entry);
	}
	return entry;
}

/* Tells the site where its call begins. That gets a probe only if some field looks back to it. */
static void find_entry(struct resolution *resolution, struct site *site)
{
	g_autoptr(GError) reason = NULL;
	const struct site *entry = entry_of(resolution, site->function, &reason);

	if (entry && !site_role_is_return(site->role) && site->address >= site->function->entry &&
	    site->address < entry->address) {
		site->why_no_entry = "this place is in the prologue, and comes before that";
		return;
	}
	if (entry && check_position(entry, &reason) && check_position(site, &reason)) {
		site->entry = entry;
		return;
	}
	reason->message[strcspn(reason->message, "\n")] = '\0';
	site->why_no_entry = g_intern_string(reason->message);
}

bool resolve_pair(struct resolution *resolution, const struct query *query,
		  struct resolved_site *resolved, GError **error)
{
	GPtrArray *entries = resolution->entries;

	/* The sites of a function mostly come together. */
	for (guint left = entries->len; !resolved->entry && left--;)
		if (((struct resolved_site *)entries->pdata[left])->site == resolved->site->entry)
			resolved->entry = entries->pdata[left];
	if (resolved->entry)
		return true;

	struct resolved_site *entry =
		place_site(resolution, query, resolved->site->entry, NULL, entries, error);

	if (entry)
		entry->fields = field_array();
	return (resolved->entry = entry);
}

static bool keep_to_first_poll(const struct query *query, struct site *site, GError **error)
{
	if (!query->setting.can_pair)
		return fail(
			error,
			"'%s' is async, and of its calls only the polls are left\n"
			"--trace tells the first poll from the others; or probe one of its lines",
			site->name);
	site->condition = stand_in_is_first_poll(site);
	return site->condition->kind != VALUE_UNAVAILABLE ||
	       fail(error, "'%s' is async, and its future %s\nprobe one of its lines", site->name,
		    site->condition->reason);
}

static bool add_site(struct resolution *resolution, const struct query *query, struct site *site,
		     const struct marker *marker, GError **error)
{
	const struct spec *spec = resolution->spec;

	if (spec && arguments_need_frame(spec, site, query))
		local_skip_prologue(site);
	if (site->is_first_poll && !keep_to_first_poll(query, site, error))
		return false;
	if (spec && query->setting.can_pair && site->function &&
	    (spec->arguments->len || query->selection.all->len || spec->part == PART_RETURN))
		find_entry(resolution, site);

	struct resolved_site *resolved =
		place_site(resolution, query, site, marker, resolution->sites, error);

	if (!resolved)
		return false;
	resolved->marker_arguments = marker ? sdt_arguments(site, marker) : NULL;

	struct typing_place place = { site, resolved->marker_arguments,
				      .warnings = resolution->located.notes,
				      .has_decoder = query->setting.has_decoder,
				      .is_pretty = query->setting.has_decoder && query->is_pretty };

	resolved->fields = !spec || site_role_is_auxiliary(site->role)
				   ? field_array()
				   : arguments_at(spec, &place, error);
	for (guint i = 0; resolved->fields && i < resolved->fields->len; i++)
		if (field_looks_back(resolved->fields->pdata[i]))
			return resolve_pair(resolution, query, resolved, error);
	return resolved->fields;
}

/* Where the process runs some of its code from elsewhere, a landing might never fire. */
bool resolve_landings(struct resolution *resolution, const struct query *query, GHashTable *callers,
		      GError **error)
{
	GPtrArray *sites = resolution->located.sites;
	guint first = sites->len;

	if (pages_are_all_run(resolution->located.target))
		landings_add_sites(sites, &(struct landings_query){ callers, query->max_sites });
	for (guint i = first; i < sites->len; i++) {
		struct site *site = sites->pdata[i];

		g_hash_table_add(resolution->awaited, site->function);
		if (!add_site(resolution, query, site, NULL, error))
			return false;
	}
	return true;
}

static bool add_unplaced_landings(struct resolution *resolution, const struct query *query,
				  GError **error)
{
	GPtrArray *sites = resolution->located.sites;
	guint first = sites->len;

	landings_add_unplaced(sites);
	for (guint i = first; i < sites->len; i++)
		if (!add_site(resolution, query, sites->pdata[i], NULL, error))
			return false;
	return true;
}

static bool judge_init_text(const struct resolution *resolution, GError **error)
{
	unsigned all = resolution->located.sites->len, skipped = all - resolution->sites->len;

	if (!skipped || !resolution->spec)
		return true;
	if (skipped == all)
		return fail(
			error,
			"'%s' is init text: it runs only while the kernel boots, and has been freed\n"
			"-D with --bootconfig writes a probe for the next boot",
			resolution->spec->name ?: "that address");
	g_ptr_array_add(
		resolution->located.notes,
		g_strdup_printf(
			"skipped %u of %u sites: they are init text, which was freed after boot",
			skipped, all));
	return true;
}

static bool judge_target(const struct located *located, const struct query *query, GError **error)
{
	const struct target *target = located->target;
	g_autofree char *build = identity_label(&target->record.id);

	if (target->is_cached_copy && query->setting.is_live)
		return fail(
			error,
			"%s is gone, so it cannot take a probe\nif a process still runs it, name that with -p",
			target->binary->path);
	if (target->is_deleted)
		g_ptr_array_add(
			located->notes,
			g_strdup_printf(
				"%s was updated or deleted after process %d started: restart the process to run the new file\n"
				"probing the old one (%s), which it still runs",
				target->binary->path, query->pid, build));
	return true;
}

static bool resolve_sites(struct resolution *resolution, const struct query *query, GError **error)
{
	const struct located *located = &resolution->located;
	bool is_done = judge_target(located, query, error);

	for (guint i = 0; is_done && i < located->sites->len; i++) {
		struct site *site = located->sites->pdata[i];

		progress_update("resolving sites", (double)i / located->sites->len);
		if (query->setting.has_init_text || !place_is_init_text(located->target, site))
			is_done = add_site(resolution, query, site,
					   located->markers ? &g_array_index(located->markers,
									     struct marker, i)
							    : NULL,
					   error);
	}
	progress_end();
	return is_done && judge_init_text(resolution, error);
}

struct resolution *resolve_request(struct targets *targets, const struct request *request,
				   GError **error)
{
	g_autoptr(resolution) resolution = resolution_new(spec_parse(request->text, error));

	if (!resolution->spec)
		return NULL;
	resolution->spec->is_of_span = request->use == REQUEST_FROM || request->use == REQUEST_TO;
	return locate_sites(targets, request, resolution->spec, &resolution->located, error) &&
			       resolve_sites(resolution, targets->query, error) &&
			       resolve_landings(resolution, targets->query, NULL, error) &&
			       add_unplaced_landings(resolution, targets->query, error)
		       ? g_steal_pointer(&resolution)
		       : NULL;
}

struct resolution *resolve_in(struct target *target, const struct query *query, struct spec *spec,
			      GError **error)
{
	g_autoptr(resolution) resolution = resolution_new(spec);

	return locate_in(target, query, spec, &resolution->located, error) &&
			       resolve_sites(resolution, query, error)
		       ? g_steal_pointer(&resolution)
		       : NULL;
}

static struct resolution *resolution_without_spec(struct target *target, char *text)
{
	struct resolution *resolution = resolution_new(NULL);

	resolution->text = text;
	resolution->located = (struct located){ .target = target,
						.sites = site_array(),
						.notes = g_ptr_array_new_with_free_func(g_free) };
	return resolution;
}

struct resolution *resolve_line(struct target *target, const struct query *query,
				const struct listing *listing, unsigned line, GError **error)
{
	g_autoptr(resolution) resolution = resolution_without_spec(
		target, g_strdup_printf("%s:%u", listing->file->name, line));

	return listing_add_sites(listing, line, resolution->located.sites, error) &&
			       resolve_sites(resolution, query, error)
		       ? g_steal_pointer(&resolution)
		       : NULL;
}

/* Whether it tells of the end of a call. A jump at the entry could fire before that does. */
static bool ends_call(const struct site *site)
{
	if (site->role == SITE_DEPARTURE && site->entry)
		return !frame_is_at_entry(site);
	return site->role == SITE_APPROACH || !site_role_is_auxiliary(site->role);
}

bool resolve_pair_returns(struct resolution *resolution, const struct query *query, guint first,
			  GError **error)
{
	for (guint i = first; i < resolution->sites->len; i++) {
		struct resolved_site *resolved = resolution->sites->pdata[i];

		if (!ends_call(resolved->site))
			continue;
		if (!resolved->site->entry)
			return fail(error, "%s", resolved->site->why_no_entry);
		if (frame_is_at_entry(resolved->site))
			return fail(error, "'%s' is nothing but a return instruction",
				    resolved->site->name);
		if (!resolve_pair(resolution, query, resolved, error))
			return false;
	}
	return true;
}

/* A call that makes no other cannot be left by longjmp(), and hardly ever hangs. */
static bool makes_calls(struct function *function)
{
	struct cfg *cfg = function_cfg(function);

	for (guint i = 0; cfg && i < cfg_count(cfg); i++)
		if (cfg_insn(cfg, i)->flow == FLOW_CALL)
			return true;
	return false;
}

void resolve_pair_for_counting(struct resolution *resolution, const struct query *query)
{
	const GPtrArray *sites = resolution->sites;
	bool is_optional = !resolution->entries->len;

	if (!resolution->spec || resolution->spec->part != PART_RETURN || resolution->call ||
	    (is_optional && (resolution->located.copies.by_glob ||
			     resolution->located.target->binary->kind != BINARY_USER)))
		return;
	for (guint i = 0; i < sites->len; i++) {
		const struct site *site = ((const struct resolved_site *)sites->pdata[i])->site;

		if (!site->entry || frame_is_at_entry(site) ||
		    (is_optional && !makes_calls(site->function)))
			return;
	}
	for (guint i = 0; i < sites->len; i++) {
		struct resolved_site *resolved = sites->pdata[i];

		if (site_role_is_auxiliary(resolved->site->role))
			continue;
		resolved->is_entry_optional = is_optional;
		if (!resolve_pair(resolution, query, resolved, NULL))
			return;
	}
	resolution->counts_calls = true;
}

bool resolve_lone_entry(struct resolution *resolution, const struct query *query,
			struct function *function, GError **error)
{
	const struct site *entry = entry_of(resolution, function, error);
	struct resolved_site *resolved =
		entry && check_position(entry, error)
			? place_site(resolution, query, entry, NULL, resolution->entries, error)
			: NULL;

	if (resolved)
		resolved->fields = field_array();
	return resolved;
}

struct resolution *resolve_instance(struct target *target, const struct query *query,
				    struct spec *spec, const struct function_instance *instance,
				    GError **error)
{
	g_autoptr(resolution) resolution = resolution_new(spec);
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	struct located *located = &resolution->located;

	g_ptr_array_add(all, (void *)instance);
	/* As after a glob, a site that the kernel refuses is then no failure. */
	*located = (struct located){ .target = target,
				     .copies.by_glob = true,
				     .notes = g_ptr_array_new_with_free_func(g_free) };
	located->sites = point_in_functions(&(struct instances){ .all = all }, POINT_RETURN, 0,
					    place_return_options(query), query->force,
					    located->notes, error);
	if (!located->sites || !pages_check(target, query, located->sites, error))
		return NULL;
	if (returns_are_absent(instance->function))
		return judge_target(located, query, error) ? g_steal_pointer(&resolution) : NULL;
	return resolve_sites(resolution, query, error) ? g_steal_pointer(&resolution) : NULL;
}

static GPtrArray *stored_fields(const struct lowering *where, const struct event_def *def)
{
	GPtrArray *fields = field_array();

	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];
		struct field field = { .name = g_strdup(arg->name),
				       .text = g_strdup(arg->name ?: arg->fetch),
				       .type = g_strdup(arg->type),
				       .value = raw_value(where, arg),
				       .fetch = g_strdup(arg->fetch) };

		g_ptr_array_add(fields, g_memdup2(&field, sizeof(field)));
	}
	return fields;
}

struct resolution *resolve_stored(struct target *target, const struct plan_event *event)
{
	struct resolution *resolution =
		resolution_without_spec(target, g_strdup(event->spec ?: event->name));

	for (guint i = 0; i < event->sites->len; i++) {
		const struct plan_site *stored = event->sites->pdata[i];
		struct resolved_site *site = append_site(
			resolution->sites, plan_site_copy(stored, definition_copy(stored->def)));

		site->where = (struct lowering){ target->binary, stored->address,
						 stored->def->is_return };
		site->group = g_strdup(event->group);
		site->stem = g_strdup(event->name);
		site->exactness = event->exactness;
		site->fields = stored_fields(&site->where, stored->def);
		g_ptr_array_set_size(site->place->def->args, 0);
	}
	return resolution;
}

uint64_t resolve_count_sites(const struct resolution *resolution)
{
	uint64_t count = 0;

	for (guint i = 0; i < resolution->sites->len; i++) {
		const struct site *site =
			((const struct resolved_site *)resolution->sites->pdata[i])->site;

		count += !site || (!site->landing && !site->is_unplaced);
	}
	return count;
}

bool resolve_check_size(const struct query *query, uint64_t sites, GError **error)
{
	return sites <= query->max_sites ||
	       fail(error,
		    "that is %" PRIu64 " sites, more than the limit of %" PRIu64 "\n"
		    "narrow the spec, or allow them with --max-probes %" PRIu64,
		    sites, query->max_sites, sites);
}
