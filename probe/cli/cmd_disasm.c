/* --disasm. */
#include "dwarf/sites/disasm.h"
#include "probe/base/json.h"
#include "probe/cli/commands.h"
#include "probe/resolve/locate.h"
#include "probe/resolve/source.h"

#include <inttypes.h>
#include <string.h>

struct printer {
	const struct options *options;
	GHashTable *sources; /* by path; NULL for one that was not found */
	json_object *functions; /* NULL unless the output is JSON */
	bool by_objdump;
};

static const char *source_text(struct printer *printer, struct binary *binary,
			       const struct disasm_line *line)
{
	void *source;

	if (!g_hash_table_lookup_extended(printer->sources, line->file->path, NULL, &source)) {
		source = source_open(binary, line->file, printer->options->query.source, NULL);
		g_hash_table_insert(printer->sources, (char *)line->file->path, source);
	}

	const char *text = source ? source_line(source, line->line) : NULL;

	return text ? text + strspn(text, " \t") : "";
}

static bool starts_new_line(const struct disasm_line *line, const struct disasm_line *shown)
{
	return line->file && (!shown || shown->file != line->file || shown->line != line->line ||
			      g_strcmp0(shown->inlined, line->inlined) != 0);
}

static void print_text(struct printer *printer, struct function *function, const char *name,
		       const GArray *lines)
{
	const struct disasm_line *shown = NULL;

	report_output("<%s> at 0x%" PRIx64, name, function->start);
	for (guint i = 0; i < lines->len; i++) {
		const struct disasm_line *line = &g_array_index(lines, struct disasm_line, i);
		g_autofree char *offset =
			g_strdup_printf("%+" PRId64, (int64_t)(line->address - function->start));

		if (starts_new_line(line, shown)) {
			const char *text = source_text(printer, function->binary, line);

			report_output("%s:%u%s%s%s%s%s", line->file->name, line->line,
				      line->inlined ? " (inlined " : "", line->inlined ?: "",
				      line->inlined ? ")" : "", *text ? "  " : "", text);
			shown = line;
		}
		report_output("%c %8s  %s%s%s", line->obstacle ? '!' : ' ', offset, line->text,
			      line->obstacle ? "    # cannot take a probe: it " : "",
			      line->obstacle ?: "");
	}
}

static void add_json(json_object *functions, const struct function *function, const char *name,
		     const GArray *lines)
{
	json_object *object = json_append_object(functions);

	json_add_text(object, "name", name);
	json_add_hex(object, "address", function->start);

	json_object *instructions = json_add_array(object, "instructions");

	for (guint i = 0; i < lines->len; i++) {
		const struct disasm_line *line = &g_array_index(lines, struct disasm_line, i);
		json_object *instruction = json_append_object(instructions);

		json_add_int(instruction, "offset", (int64_t)(line->address - function->start));
		json_add_hex(instruction, "address", line->address);
		json_add_text(instruction, "text", line->text);
		json_add_text(instruction, "file", line->file ? line->file->name : NULL);
		json_object_object_add(instruction, "line",
				       line->file ? json_object_new_int64(line->line) : NULL);
		json_add_text(instruction, "inlined", line->inlined);
		json_add_bool(instruction, "probeable", !line->obstacle);
	}
}

static bool show_function(struct printer *printer, const struct function_instance *copy,
			  GError **error)
{
	struct function *function = copy->function;
	bool by_objdump;
	g_autoptr(GArray) lines =
		disasm_function(function, printer->options->objdump, &by_objdump, error);
	/* Offsets into a clone or a part count from its own symbol. */
	g_autofree char *name = function->role == ROLE_FUNCTION
					? g_strdup(copy->name)
					: demangle_name(function->symbol->name, false);

	if (!lines)
		return false;
	printer->by_objdump |= by_objdump;
	if (printer->functions)
		add_json(printer->functions, function, name, lines);
	else
		print_text(printer, function, name, lines);
	return true;
}

static bool show_all(struct printer *printer, const GPtrArray *copies, GError **error)
{
	const struct function_instance *first = copies->pdata[0];
	bool has_code = false;

	for (guint i = 0; i < copies->len; i++) {
		if (function_instance_is_inlined(copies->pdata[i]))
			continue;
		if (!show_function(printer, copies->pdata[i], error))
			return false;
		has_code = true;
	}

	g_autofree char *holder = function_name(first->function);

	return has_code ||
	       fail(error,
		    "'%s' exists only as inlined copies\ndisassemble a function that holds one, such as '%s'",
		    first->name, holder ?: "?");
}

int cmd_disasm(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(spec) spec = spec_parse(options_request(options, 0)->text, error);
	g_auto(located) located = { 0 };

	if (spec && (spec->kind != SPEC_NAME || spec->part || spec->event || spec->arguments->len))
		return exit_status(fail_as(FAILURE_USAGE, error,
					   "--disasm takes just a function: FUNC or FUNC@SRC"));
	if (!spec || !locate_instances(targets, options_request(options, 0), spec, &located, error))
		return EXIT_FAILURE;
	/* Without a file, this says where one was looked for. */
	if (!located.target->binary->file)
		return exit_status(binary_debuginfo(located.target->binary, error));

	g_autoptr(GHashTable) sources =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)source_free);
	struct printer printer = { .options = options, .sources = sources };
	json_object *document =
		options->json ? json_document("functions", &printer.functions) : NULL;
	bool is_done = show_all(&printer, located.copies.all, error);

	if (is_done && document) {
		json_add_text(document, "disassembler",
			      printer.by_objdump ? "objdump" : "capstone");
		json_print(g_steal_pointer(&document));
	}
	json_object_put(document);
	return exit_status(is_done);
}
