#include "dwarf/sites/statement.h"

#include "dwarf/sites/gcc_label.h"
#include "dwarf/sites/gcc_tail_merge.h"
#include "dwarf/sites/statement_scope.h"

/* Each jump target repeats the calls that lead to it, so deep inlining multiplies them. */
#define MAX_ADDED (1U << 22)

struct copy {
	const struct source_file *call_file;
	unsigned markers; /* how many it owns */
	bool is_entered;
};

struct reader {
	struct function *function;
	struct flowgraph *graph;
	struct copy *copies; /* by the position of their scope */
	GHashTable *marked_lines; /* of struct place, equal when their lines are */
	GArray *added; /* statements that no row flags as one */
	bool may_lose_markers;
};

static struct place place_of(struct function *function, const struct line_row *row)
{
	const struct source_file *file = row ? function_row_file(function, row) : NULL;

	return file ? (struct place){ file, row->line, row->column } : (struct place){ 0 };
}

static struct insn_source *read_sources(struct function *function, const struct cfg *cfg)
{
	GArray *sources =
		g_array_sized_new(false, false, sizeof(struct insn_source), cfg_count(cfg));

	for (guint i = 0; i < cfg_count(cfg); i++) {
		uint64_t address = cfg_insn(cfg, i)->address;
		struct insn_source source = { place_of(function,
						       function_row_at(function, address)),
					      scope_instance(scope_at(function->scopes, address)) };

		g_array_append_val(sources, source);
	}
	return (struct insn_source *)g_array_free(sources, false);
}

static GArray *read_rows(struct function *function)
{
	const GArray *rows = function_rows(function);
	GArray *statements = g_array_new(false, false, sizeof(struct statement));

	for (guint i = 0; i < rows->len; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);
		struct statement statement = { .address = row->address,
					       .view = row->view,
					       .place = place_of(function,
								 row->is_statement ? row : NULL),
					       .is_marker = function_has_markers(function) };

		if (statement.place.line)
			g_array_append_val(statements, statement);
	}
	statement_scope_find_owners(function, statements);
	return statements;
}

static guint hash_line(const void *place)
{
	return ((const struct place *)place)->line;
}

static gboolean is_same_line(const void *a, const void *b)
{
	return place_same_line(a, b);
}

static void note_markers(struct reader *reader)
{
	for (guint i = 0; reader->graph->has_markers && i < reader->graph->statements->len; i++) {
		struct statement *marker = statement_at(reader->graph->statements, i);
		struct copy *owner = &reader->copies[marker->owner->position];

		owner->markers++;
		g_hash_table_add(reader->marked_lines, &marker->place);
		/*
		 * Where gcc has dropped the marker of a copy's entry, each of the copy's other
		 * markers is a possible entry.
		 */
		if (marker->owner->kind == SCOPE_INLINED && !marker->owner->has_entry_pc)
			marker->enters = marker->owner;
	}
}

/*
 * Under -flto, gcc drops the markers of a function that it clones, also where it then inlines the
 * clone into a function that has them. Only the marker of the entry is left.
 */
static bool has_markers(const struct reader *reader, const struct scope *instance)
{
	return reader->graph->has_markers &&
	       (!reader->may_lose_markers ||
		reader->copies[instance->position].markers > instance->has_entry_pc);
}

/* A line that only calls an inlined function has no row: all its code has the callee's lines. */
static struct statement call_of(struct reader *reader, struct scope *copy, uint64_t address,
				unsigned view)
{
	struct copy *known = &reader->copies[copy->position];

	if (!known->is_entered)
		known->call_file = die_file(reader->function->binary, &copy->die, DW_AT_call_file);
	known->is_entered = true;

	struct statement call = { .address = address,
				  .view = view,
				  .place = { known->call_file, copy->call_line, 0 },
				  .owner = scope_instance(copy->parent),
				  .enters = copy,
				  .is_call = true };

	if (!call.place.file || copy->is_rejoined_part ||
	    (has_markers(reader, call.owner) &&
	     g_hash_table_contains(reader->marked_lines, &call.place)))
		call.place.line = 0;
	return call;
}

static bool has_entry_marker(const struct reader *reader, const struct scope *copy)
{
	return reader->graph->has_markers && copy->has_entry_pc;
}

/* gcc opens a copy with a marker at the function's name. DW_AT_entry_pc and its view point at it.
 */
static void add_marked_entry(struct reader *reader, struct scope *copy)
{
	const GArray *statements = reader->graph->statements;
	struct statement call = call_of(reader, copy, copy->entry, copy->entry_view);

	call.is_marker = true;
	for (guint i = flowgraph_first_statement(reader->graph, copy->entry);
	     call.enters && i < statements->len &&
	     statement_at(statements, i)->address == copy->entry;
	     i++) {
		struct statement *marker = statement_at(statements, i);

		if (marker->view == copy->entry_view && !marker->enters)
			marker->enters = g_steal_pointer(&call.enters);
	}
	if (call.enters || call.place.line)
		g_array_append_val(reader->added, call);
}

static unsigned view_at(struct function *function, uint64_t address)
{
	const struct line_row *row = function_row_at(function, address);

	return row && row->address == address ? row->view : 0;
}

/* For the copies that hold `instance`, but not `previous`, outermost first. */
static void add_calls(struct reader *reader, struct scope *instance, const struct scope *previous,
		      uint64_t address)
{
	if (!instance->parent || scope_is_within(previous, instance))
		return;
	add_calls(reader, scope_instance(instance->parent), previous, address);
	if (has_entry_marker(reader, instance))
		return;

	struct statement call =
		call_of(reader, instance, address, view_at(reader->function, address));

	g_array_append_val(reader->added, call);
}

/*
 * Without markers, a row is flagged as a statement when the line changes in the layout. A jump can
 * miss that row, and so can a copy that follows another of the same function:
 *     line 7, statement      call a
 *     line 7              1: call b       line 9 jumps here
 */
static void restate_line(struct reader *reader, guint position)
{
	const struct cfg *cfg = reader->graph->cfg;
	const struct insn_source *source = &reader->graph->sources[position];
	uint64_t address = cfg_insn(cfg, position)->address;
	const struct line_row *row = function_row_at(reader->function, address);
	struct statement statement = { .address = address,
				       .view = view_at(reader->function, address),
				       .place = source->place,
				       .owner = source->instance };

	if (row->address == address && row->is_statement)
		return;
	/*
	 * gcc writes no row for an instruction without a line. It then inherits the row before it,
	 * which here belongs to another path.
	 */
	if (row->address != address && position && !cfg_only_falls_into(cfg, position) &&
	    cfg_insn(cfg, position - 1)->flow != FLOW_NEXT &&
	    cfg_insn(cfg, position - 1)->flow != FLOW_BRANCH)
		return;
	g_array_append_val(reader->added, statement);
}

/*
 * Adds a call wherever the instructions pass into a copy that has no entry marker, and restates
 * lines. Go needs no restating: its compiler flags one row of each statement, by the flow of
 * control.
 */
static void add_by_instructions(struct reader *reader)
{
	const struct flowgraph *graph = reader->graph;
	bool is_go = function_has_go_statements(reader->function);
	struct insn_source previous = { .instance = graph->root };

	for (guint i = 0; i < cfg_count(graph->cfg) && reader->added->len < MAX_ADDED; i++) {
		const struct insn *insn = cfg_insn(graph->cfg, i);
		const struct insn_source *source = &graph->sources[i];

		if (!cfg_only_falls_into(graph->cfg, i))
			previous = (struct insn_source){ .instance = graph->root };
		/* LLVM's range of a copy can take in the padding before a loop. */
		if (insn->is_padding &&
		    (source->instance != previous.instance || !previous.place.line) &&
		    graph->is_scheduled)
			continue;
		add_calls(reader, source->instance, previous.instance, insn->address);
		if (source->place.line && !is_go && !has_markers(reader, source->instance) &&
		    (source->instance != previous.instance || !previous.place.line ||
		     (reader->graph->has_markers && source->place.line != previous.place.line)))
			restate_line(reader, i);
		previous = *source;
	}
}

static void add_entries(struct reader *reader)
{
	const GPtrArray *scopes = scope_list(reader->function->scopes);

	for (guint i = 1; i < scopes->len; i++) {
		struct scope *copy = scopes->pdata[i];

		if (copy->kind != SCOPE_INLINED || reader->copies[i].is_entered ||
		    !function_holds(reader->function, copy->entry))
			continue;
		if (has_entry_marker(reader, copy)) {
			add_marked_entry(reader, copy);
			continue;
		}

		struct statement call =
			call_of(reader, copy, copy->entry, view_at(reader->function, copy->entry));

		g_array_append_val(reader->added, call);
	}
}

static int compare_statements(const void *first, const void *second)
{
	const struct statement *a = first, *b = second;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (a->view != b->view)
		return (int)a->view - (int)b->view;
	return a->is_call && b->is_call ? (int)a->owner->depth - (int)b->owner->depth
					: b->is_call - a->is_call;
}

static void read_statements(struct function *function, struct flowgraph *graph)
{
	g_autofree struct copy *copies = g_new0(struct copy, scope_list(function->scopes)->len);
	g_autoptr(GHashTable) marked_lines = g_hash_table_new(hash_line, is_same_line);
	g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct statement));
	struct reader reader = { .function = function,
				 .graph = graph,
				 .copies = copies,
				 .marked_lines = marked_lines,
				 .added = added,
				 .may_lose_markers = g_str_has_prefix(
					 die_producer(&function->root->die), "GNU GIMPLE") };

	graph->statements = read_rows(function);
	note_markers(&reader);
	if (graph->cfg)
		add_by_instructions(&reader);
	add_entries(&reader);
	g_array_append_vals(graph->statements, added->data, added->len);
	g_array_sort(graph->statements, compare_statements);
}

static struct flowgraph *read_graph(struct function *function)
{
	struct flowgraph *graph = g_new(struct flowgraph, 1);
	struct cfg *cfg = function_cfg(function);

	*graph = (struct flowgraph){ .cfg = cfg,
				     .sources = cfg ? read_sources(function, cfg) : NULL,
				     .root = function->root,
				     .start = function->start,
				     .is_from_gcc = die_is_from_gcc(&function->root->die),
				     .has_markers = function_has_markers(function),
				     .is_unoptimised = function_is_surely_unoptimised(function),
				     .is_part = function->role == ROLE_PART,
				     .is_scheduled = !function_has_go_statements(function) &&
						     !function_is_unoptimised(function),
				     .has_stray_rows =
					     binary_has_only_go_table(function->binary, NULL),
				     .function = function };
	read_statements(function, graph);
	flowgraph_connect(graph);
	gcc_tail_merge_find(graph);
	gcc_label_find(graph);
	return graph;
}

static void *graphs_new(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)flowgraph_free);
}

struct flowgraph *statement_graph(struct function *function)
{
	GHashTable *graphs =
		binary_part(function->binary, graphs_new, (GDestroyNotify)g_hash_table_unref);

	if (!g_hash_table_contains(graphs, function))
		g_hash_table_insert(graphs, function, read_graph(function));
	return g_hash_table_lookup(graphs, function);
}
