#include "probe/resolve/resolve.h"

#include "dwarf/base/progress.h"
#include "dwarf/vars/frame.h"
#include "probe/base/naming.h"
#include "probe/plan/raw.h"
#include "probe/resolve/place.h"

#include <inttypes.h>

static void free_site(void *data)
{
	struct resolved_site *site = data;

	g_clear_pointer(&site->place, plan_site_free);
	g_clear_pointer(&site->fields, g_ptr_array_unref);
	g_free(site->group);
	g_free(site->stem);
	g_free(site);
}

static struct resolution *resolution_new(struct spec *spec)
{
	struct resolution resolution = { .spec = spec,
					 .text = spec ? spec_format(spec) : NULL,
					 .sites = g_ptr_array_new_with_free_func(free_site) };

	return g_memdup2(&resolution, sizeof(resolution));
}

void resolve_free(struct resolution *resolution)
{
	g_ptr_array_unref(resolution->sites);
	locate_clear(&resolution->located);
	g_clear_pointer(&resolution->spec, spec_free);
	g_free(resolution->text);
	g_free(resolution);
}

static struct resolved_site *append_site(struct resolution *resolution, struct plan_site *place)
{
	struct resolved_site *site = g_new0(struct resolved_site, 1);

	site->place = place;
	g_ptr_array_add(resolution->sites, site);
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

static bool add_site(struct resolution *resolution, const struct query *query, struct site *site,
		     const struct marker *marker, GError **error)
{
	const struct located *located = &resolution->located;
	const struct spec *spec = resolution->spec;

	if (spec && field_needs_frame(spec))
		frame_skip_prologue(site);

	struct event_def *def =
		place_check_red_zone(site, query->purpose == PURPOSE_SHOW ? located->notes : NULL,
				     error)
			? place_define(located->target, site, marker, error)
			: NULL;

	if (!def)
		return false;

	struct resolved_site *resolved = append_site(resolution, plan_site_new(def));

	resolved->site = site;
	resolved->where = field_lowering(site);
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
	/* A jump to another function only notes that the return will come from there. */
	resolved->fields = !spec || site->role == SITE_TAIL_CALL
				   ? field_array()
				   : field_list(spec, site, marker, query, error);
	return resolved->fields;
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

	if (target->is_cached_copy && query->purpose >= PURPOSE_INSTALL)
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
		if (query->purpose == PURPOSE_BOOT || !place_is_init_text(located->target, site))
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

	return resolution->spec &&
			       locate_sites(targets, request, resolution->spec,
					    &resolution->located, error) &&
			       resolve_sites(resolution, targets->query, error)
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
			resolution, plan_site_copy(stored, definition_copy(stored->def)));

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

struct exactness resolve_join_exactness(struct exactness a, struct exactness b)
{
	return (struct exactness){ a.is_known && b.is_known, a.why_not ?: b.why_not };
}

bool resolve_check_size(const struct query *query, uint64_t sites, GError **error)
{
	return sites <= query->max_sites ||
	       fail(error,
		    "that is %" PRIu64 " sites, more than the limit of %" PRIu64 "\n"
		    "narrow the spec, or allow them with --max-probes %" PRIu64,
		    sites, query->max_sites, sites);
}
