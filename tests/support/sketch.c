#include "tests/support/sketch.h"

#include "dwarf/arch/processors.h"
#include "dwarf/sites/line_sites.h"

#include <inttypes.h>
#include <string.h>

static const struct source_file file = { "sketch.c", "/sketch.c", "/" };

static struct scope *read_instance(struct sketch *sketch, char **text)
{
	return g_ascii_islower(**text) ? &sketch->copies[*(*text)++ - 'a'] : &sketch->root;
}

static void read_row(struct sketch *sketch, char *word, struct statement statement,
		     struct insn_source *source)
{
	const char prefix = strchr("=>", *word) ? *word++ : '\0';

	statement.owner = read_instance(sketch, &word);
	statement.place = (struct place){ &file, g_ascii_strtoull(word, &word, 10), 3 };
	if (*word == ':')
		statement.place.column = g_ascii_strtoull(word + 1, &word, 10);
	*source = (struct insn_source){ statement.place, statement.owner };
	if (prefix == '>') {
		statement.enters = statement.owner;
		statement.owner->has_entry_pc = true;
		statement.owner->entry = statement.address;
	}
	if (*word == '>') {
		word++;
		statement.enters = read_instance(sketch, &word);
		statement.enters->call_line = statement.place.line;
		statement.is_call = true;
		statement.is_marker = false;
	}
	g_assert_cmpstr(word, ==, "");
	if (prefix != '=')
		g_array_append_val(sketch->graph->statements, statement);
}

static void read_rows(struct sketch *sketch, const char *text, uint64_t address,
		      struct insn_source *source)
{
	g_autofree char *rows = g_strndup(text, strcspn(text, ";"));
	g_auto(GStrv) words = g_strsplit(rows, " ", 0);
	struct statement statement = { .address = address,
				       .is_marker = sketch->graph->has_markers };

	for (char **word = words; *word; word++) {
		if (**word)
			read_row(sketch, *word, statement, source);
		statement.view += **word != '\0';
	}
}

static void add_range(struct scope *scope, uint64_t address)
{
	struct range range = { address, address + SKETCH_INSN_SIZE };

	scope->entry = scope->entry ?: address;
	g_array_append_val(scope->ranges, range);
}

static const char *code_of(const char *line)
{
	const char *code = strchr(line, ';') + 1;

	return code + strspn(code, " ");
}

static struct insn read_insn(char **lines, guint position, uint64_t start)
{
	struct insn insn = { .address = start + position * SKETCH_INSN_SIZE,
			     .size = SKETCH_INSN_SIZE };
	const char *code = code_of(lines[position]);
	g_autoptr(GString) text = g_string_new(g_ascii_isdigit(*code) ? code + 3 : code);
	const char label = text->str[text->len - 2] == ' ' ? text->str[text->len - 1] : '\0';

	for (guint i = 0; label && lines[i]; i++) {
		if (*code_of(lines[i]) != label)
			continue;
		g_string_truncate(text, text->len - 1);
		g_string_append_printf(text, "0x%" PRIx64, start + i * SKETCH_INSN_SIZE);
	}
	machine_classify(processors_of_kernel("x86_64", NULL), text->str, &insn);
	return insn;
}

static struct cfg *connect_insns(GArray *insns)
{
	g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));

	for (guint i = 0; i < insns->len; i++) {
		const struct insn *insn = insn_at(insns, i);
		int target = insn->flow == FLOW_CALL ? -1 : insn_position(insns, insn->target);

		if (target >= 0)
			g_array_append_vals(edges, &((struct edge){ i, target }), 1);
		if (insn->flow < FLOW_JUMP && i + 1 < insns->len)
			g_array_append_vals(edges, &((struct edge){ i, i + 1 }), 1);
	}
	return cfg_new_with_edges(insns, edges);
}

struct sketch *sketch_new_at(enum sketch_kind kind, uint64_t start, const char *text)
{
	struct sketch *sketch = g_new0(struct sketch, 1);
	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
	GArray *insns = g_array_new(false, false, sizeof(struct insn));
	struct insn_source source = { .instance = &sketch->root };

	sketch->root.ranges = g_array_new(false, false, sizeof(struct range));
	for (guint i = 0; i < SKETCH_COPIES; i++)
		sketch->copies[i] =
			(struct scope){ .kind = SCOPE_INLINED,
					.parent = &sketch->root,
					.depth = 1,
					.ranges = g_array_new(false, false, sizeof(struct range)) };
	sketch->graph = g_new(struct flowgraph, 1);
	*sketch->graph = (struct flowgraph){
		.sources = g_new(struct insn_source, g_strv_length(lines)),
		.statements = g_array_new(false, false, sizeof(struct statement)),
		.root = &sketch->root,
		.start = start,
		.is_from_gcc = kind != SKETCH_ROWS,
		.has_markers = kind == SKETCH_MARKERS,
		.is_unoptimised = kind == SKETCH_UNOPTIMISED,
		.is_scheduled = kind != SKETCH_UNOPTIMISED,
	};
	for (guint i = 0; lines[i]; i++) {
		struct insn insn = read_insn(lines, i, start);

		read_rows(sketch, lines[i], insn.address, &source);
		sketch->graph->sources[i] = source;
		for (struct scope *at = source.instance; at; at = at->parent)
			add_range(at, insn.address);
		g_array_append_val(insns, insn);
	}
	sketch->graph->cfg = connect_insns(insns);
	flowgraph_connect(sketch->graph);
	return sketch;
}

struct sketch *sketch_new(enum sketch_kind kind, const char *text)
{
	return sketch_new_at(kind, SKETCH_START, text);
}

void sketch_free(struct sketch *sketch)
{
	cfg_free(sketch->graph->cfg);
	flowgraph_free(sketch->graph);
	g_array_unref(sketch->root.ranges);
	for (guint i = 0; i < SKETCH_COPIES; i++)
		g_array_unref(sketch->copies[i].ranges);
	g_free(sketch);
}

GArray *sketch_arrivals(const struct sketch *sketch, unsigned line)
{
	GArray *arrivals = g_array_new(false, false, sizeof(struct arrival));

	line_sites_choose(sketch->graph, (struct place){ &file, line, 0 }, NULL, arrivals);
	return arrivals;
}

const char *sketch_positions(GArray *arrivals)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = 0; i < arrivals->len; i++) {
		const struct arrival *arrival = arrival_at(arrivals, i);

		g_string_append_printf(text, "%s%d", i ? " " : "",
				       cfg_find(arrival->region.graph->cfg,
						arrival->way ? arrival->way->address
							     : arrival->statement->address));
	}
	g_array_unref(arrivals);
	return g_intern_string(text->str);
}
