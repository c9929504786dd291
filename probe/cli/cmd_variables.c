/* -V. */
#include "dwarf/vars/frame.h"
#include "dwarf/vars/local.h"
#include "dwarf/vars/member.h"
#include "dwarf/vars/variable.h"
#include "probe/base/json.h"
#include "probe/cli/commands.h"
#include "probe/resolve/locate.h"
#include "probe/spec/filter.h"
#include "probe/typing/fetches.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_FILTER "!__k???tab_* & !__crc_*"

struct row {
	char *type, *name;
	char *short_type; /* as people write it */
	char *reason; /* NULL when it can be recorded */
	GArray *ranges; /* where it can; NULL unless asked for */
};

struct table {
	char *label;
	const struct site *site;
	GArray *rows;
};

static void clear_row(void *data)
{
	struct row *row = data;

	g_free(row->type);
	g_free(row->short_type);
	g_free(row->name);
	g_free(row->reason);
	g_clear_pointer(&row->ranges, g_array_unref);
}

static void clear_table(void *data)
{
	g_free(((struct table *)data)->label);
	g_array_unref(((struct table *)data)->rows);
}

static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	return strcmp(a->type, b->type) ?: strcmp(a->name, b->name);
}

static bool can_record(const struct site *site, const struct value *variable, void *error)
{
	struct lowering where = fetches_lowering(site);
	g_autoptr(value) referent =
		fetches_guard(site, member_referent(site->binary->machine, variable));

	return lower_any_part(&where, referent, error);
}

static void add_row(const struct options *options, const struct site *site,
		    const struct variable *variable, GArray *rows)
{
	g_autoptr(GError) why = NULL;
	bool is_available = can_record(site, variable->value, &why);
	bool shows_all = options->range || options->json;

	if (!is_available && !shows_all)
		return;

	struct type *type = variable->value->type;
	char *short_type = site->scope && (options->json || options->query.is_pretty)
				   ? language_type_name(function_language(site->function), type)
				   : type_name(type);
	struct row row = { options->query.is_pretty ? g_strdup(short_type) : type_name(type),
			   g_strdup(variable->name), short_type,
			   is_available ? NULL : g_strconcat("it ", why->message, NULL),
			   shows_all && site->function
				   ? variable_ranges(site, variable, can_record, NULL)
				   : NULL };

	g_array_append_val(rows, row);
}

static bool add_table(const struct options *options, const struct filter *filter, struct site *site,
		      const struct marker *marker, GArray *tables, GError **error)
{
	struct table table = { site_label(site), site,
			       g_array_new(false, false, sizeof(struct row)) };

	g_array_set_clear_func(table.rows, clear_row);
	g_array_append_val(tables, table);
	local_skip_prologue(site);

	g_autoptr(GPtrArray) variables =
		marker ? sdt_arguments(site, marker) : variable_list(site, options->externs, error);

	if (marker) {
		site->changed_registers = site->changed_vectors = 0;
		site->changed_memory = false;
	}
	for (guint i = 0; variables && i < variables->len; i++) {
		const struct variable *variable = variables->pdata[i];

		if (filter_matches(filter, variable->name))
			add_row(options, site, variable, table.rows);
	}
	g_array_sort(table.rows, compare_rows);
	return variables;
}

static void append_ranges(GString *line, const struct table *table, const GArray *ranges)
{
	const struct function *function = table->site->function;
	g_autofree char *name = function_name(function);

	g_string_append_printf(line, "\t@<%s+[", name ?: "?");
	for (guint i = 0; i < ranges->len; i++) {
		struct range range = g_array_index(ranges, struct range, i);

		g_string_append_printf(line, "%s%" PRId64 "-%" PRId64, i ? "," : "",
				       (int64_t)(range.start - function->start),
				       (int64_t)(range.end - function->start));
	}
	g_string_append(line, "]>");
}

static void print_table(const struct table *table, bool with_ranges)
{
	report_output("\t@<%s>", table->label);
	if (!table->rows->len)
		report_output("\t\t(No matched variables)");
	for (guint i = 0; i < table->rows->len; i++) {
		const struct row *row = &g_array_index(table->rows, struct row, i);
		bool has_ranges = row->ranges && row->ranges->len;
		g_autoptr(GString) line = g_string_new(!with_ranges   ? ""
						       : !row->reason ? "[VAL]\t"
						       : has_ranges   ? "[INV]\t"
								      : "[OPT]\t");

		g_string_append_printf(line, "%s\t%s", row->type, row->name);
		if (has_ranges)
			append_ranges(line, table, row->ranges);
		if (row->reason)
			g_string_append_printf(line, "\t(%s)", row->reason);
		report_output("\t\t%s", line->str);
	}
}

static void add_json_row(const struct row *row, json_object *variables)
{
	json_object *object = json_append_object(variables);

	json_add_text(object, "name", row->name);
	json_add_text(object, "type", row->type);
	json_add_text(object, "short_type", row->short_type);
	json_add_bool(object, "available", !row->reason);
	json_add_text(object, "reason", row->reason);

	json_object *ranges = json_add_array(object, "ranges");

	for (guint i = 0; row->ranges && i < row->ranges->len; i++) {
		json_object *range = json_append_object(ranges);

		json_add_hex(range, "start", g_array_index(row->ranges, struct range, i).start);
		json_add_hex(range, "end", g_array_index(row->ranges, struct range, i).end);
	}
}

static void add_json(const struct table *table, json_object *sites)
{
	json_object *object = json_append_object(sites);

	json_add_hex(object, "address", table->site->address);
	json_add_text(object, "function", table->site->name);
	json_add_text(object, "at", table->label);

	json_object *variables = json_add_array(object, "variables");

	for (guint i = 0; i < table->rows->len; i++)
		add_json_row(&g_array_index(table->rows, struct row, i), variables);
}

/* `sites` is the JSON array to add to, or NULL to print. */
static bool show_request(const struct options *options, struct targets *targets,
			 const struct request *request, const struct filter *filter,
			 json_object *sites, GError **error)
{
	g_autoptr(spec) spec = spec_parse(request->text, error);
	g_auto(located) located = { 0 };
	g_autoptr(GArray) tables = g_array_new(false, false, sizeof(struct table));
	g_autoptr(GError) cause = NULL;
	guint described = 0;

	g_array_set_clear_func(tables, clear_table);
	if (spec && spec->arguments->len)
		return fail_as(FAILURE_USAGE, error, "-V takes a point without arguments");
	if (!spec || !locate_sites(targets, request, spec, &located, error))
		return false;
	for (guint i = 0; i < located.sites->len; i++)
		described += add_table(
			options, filter, located.sites->pdata[i],
			located.markers ? &g_array_index(located.markers, struct marker, i) : NULL,
			tables, cause ? NULL : &cause);
	if (!described) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return false;
	}

	g_autofree char *point = spec_format_point(spec);

	report_warnings(located.notes);
	if (!sites)
		report_output("Available variables at %s", point);
	for (guint i = 0; i < tables->len; i++) {
		if (sites)
			add_json(&g_array_index(tables, struct table, i), sites);
		else
			print_table(&g_array_index(tables, struct table, i), options->range);
	}
	return true;
}

int cmd_variables(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(filter) filter = filter_parse(options->filter ?: DEFAULT_FILTER, error);
	json_object *sites = NULL;
	json_object *document = options->json ? json_document("sites", &sites) : NULL;
	bool is_done = filter;

	for (guint i = 0; is_done && i < options->requests->len; i++)
		is_done = show_request(options, targets, options_request(options, i), filter, sites,
				       error);
	if (is_done && document)
		json_print(document);
	else
		json_object_put(document);
	return exit_status(is_done);
}
