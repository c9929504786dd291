#include "probe/view/profile_print.h"

#include "probe/base/json.h"
#include "probe/base/report.h"
#include "probe/view/backtrace.h"

#include <inttypes.h>
#include <string.h>

#define NS_PER_US 1000
#define NS_PER_SECOND 1000000000U
#define DEFAULT_STACKS 10
/* A longer function is shown only around the lines that have time. */
#define WHOLE_FUNCTION 40
#define CONTEXT_LINES 1
/* In text, of those below a program's. */
#define KERNEL_FRAMES 2

struct times {
	uint64_t cpu, blocked;
};

/* The spots of one line, or of one stack. */
struct row {
	char *key;
	const struct profile_spot *spot; /* any of them */
	struct times times;
};

struct report {
	const struct profile_setting *setting;
	const struct profile_sum *sum;
	uint64_t samples, waits;
	double weight; /* of a sample */
	struct times total;
	GString *out;
};

typedef void (*key_maker)(GString *key, const struct profile_spot *spot);

static void free_row(void *data)
{
	g_free(((struct row *)data)->key);
	g_free(data);
}

/*
 * A thread that is not blocked is on a CPU, so the samples only share that time out: a timer misses
 * ticks in a busy virtual machine. A goroutine has no more than its samples show.
 */
static void weigh(struct report *report)
{
	const struct profile_sum *sum = report->sum;

	for (guint i = 0; i < sum->spots->len; i++) {
		const struct profile_spot *spot = sum->spots->pdata[i];

		report->samples += spot->samples;
		report->waits += spot->waits;
		report->total.blocked += spot->blocked;
	}

	uint64_t running =
		sum->duration - MIN(report->total.blocked + sum->elsewhere.blocked, sum->duration);

	if (report->setting->takes_turns)
		report->total.cpu = MIN(report->samples * report->setting->period, running);
	else if (report->samples)
		report->total.cpu = running - running / (report->samples + sum->elsewhere.samples) *
						      sum->elsewhere.samples;
	report->weight = (double)report->total.cpu / (double)MAX(report->samples, 1);
}

static uint64_t unaccounted(const struct report *report)
{
	uint64_t duration = report->sum->duration;

	return duration - MIN(report->total.cpu + report->total.blocked, duration);
}

static GPtrArray *rows_by(const struct report *report, key_maker make_key, GCompareFunc order)
{
	GPtrArray *rows = g_ptr_array_new_with_free_func(free_row);
	g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GString) key = g_string_new(NULL);

	for (guint i = 0; i < report->sum->spots->len; i++) {
		const struct profile_spot *spot = report->sum->spots->pdata[i];

		make_key(g_string_truncate(key, 0), spot);

		struct row *row = g_hash_table_lookup(by_key, key->str);

		if (!row) {
			row = g_memdup2(&(struct row){ g_strdup(key->str), .spot = spot },
					sizeof(*row));
			g_hash_table_insert(by_key, row->key, row);
			g_ptr_array_add(rows, row);
		}
		row->times.cpu += (uint64_t)((double)spot->samples * report->weight);
		row->times.blocked += spot->blocked;
	}
	g_ptr_array_sort(rows, order);
	return rows;
}

static void line_key(GString *key, const struct profile_spot *spot)
{
	g_string_printf(key, "%s:%u", spot->file ?: "", spot->line);
}

static int in_source_order(const void *a, const void *b)
{
	const struct profile_spot *first = (*(struct row *const *)a)->spot,
				  *second = (*(struct row *const *)b)->spot;

	return g_strcmp0(first->file, second->file)
		       ?: (first->line > second->line) - (first->line < second->line);
}

static void folded_key(GString *key, const struct profile_spot *spot)
{
	backtrace_append_folded(key, &spot->stack);
}

/* `blocked  handle > lookup > recv > tcp_recvmsg`. The way into the kernel says little. */
static void text_key(GString *key, const struct profile_spot *spot)
{
	const struct frame *frames = (const void *)spot->stack.frames->data;
	guint count = spot->stack.frames->len, kernel = 0;
	struct stack shown = { g_array_copy(spot->stack.frames), false };

	while (frames[count - 1].stack_pointer && !frames[kernel].stack_pointer)
		kernel++;
	if (kernel > KERNEL_FRAMES)
		g_array_remove_range(shown.frames, KERNEL_FRAMES, kernel - KERNEL_FRAMES);
	backtrace_append_folded(key, &shown);
	g_string_replace(key, ";", " > ", 0);
	g_array_unref(shown.frames);
}

static int longest_first(const void *a, const void *b)
{
	const struct row *first = *(struct row *const *)a, *second = *(struct row *const *)b;
	uint64_t one = first->times.cpu + first->times.blocked,
		 other = second->times.cpu + second->times.blocked;

	return (one < other) - (one > other) ?: strcmp(first->key, second->key);
}

static GPtrArray *stacks_by(const struct report *report, key_maker make_key, uint64_t most)
{
	GPtrArray *rows = rows_by(report, make_key, longest_first);

	most = report->setting->top ?: most;
	if (most < rows->len)
		g_ptr_array_set_size(rows, (int)most);
	return rows;
}

static void print_folded(const struct report *report)
{
	g_autoptr(GPtrArray) stacks = stacks_by(report, folded_key, UINT64_MAX);

	for (guint i = 0; i < stacks->len; i++) {
		const struct row *row = stacks->pdata[i];

		g_string_append_printf(report->out, "%s %" PRIu64 "\n", row->key,
				       (row->times.cpu + row->times.blocked) / NS_PER_US);
	}
}

static void add_times(json_object *object, struct times times)
{
	json_add_int(object, "cpu", (int64_t)times.cpu);
	json_add_int(object, "blocked", (int64_t)times.blocked);
}

/* Stacks that differ only in their addresses are one, so a frame has no more than this. */
static void add_frames(json_object *array, const struct stack *stack)
{
	for (guint i = 0; i < stack->frames->len; i++) {
		const struct frame *frame = &g_array_index(stack->frames, struct frame, i);
		json_object *object = json_append_object(array);

		json_add_text(object, "function", frame->function ?: "<unresolved>");
		json_add_text(object, "binary", frame->binary);
		json_add_bool(object, "inlined", frame->is_inlined);
	}
}

static void print_json(const struct report *report)
{
	g_autoptr(GPtrArray) lines = rows_by(report, line_key, in_source_order);
	g_autoptr(GPtrArray) stacks = stacks_by(report, folded_key, UINT64_MAX);
	json_object *profile = json_object_new_object();
	json_object *document = json_document_of("profile", profile);

	json_add_text(profile, "function", report->setting->function);
	json_add_int(profile, "calls", (int64_t)report->sum->calls);
	json_add_int(profile, "unfinished", (int64_t)report->sum->unfinished);
	json_add_int(profile, "duration", (int64_t)report->sum->duration);
	add_times(profile, report->total);
	json_add_int(profile, "unaccounted", (int64_t)unaccounted(report));
	json_add_int(profile, "samples", (int64_t)report->samples);
	json_add_int(profile, "waits", (int64_t)report->waits);

	json_object *array = json_add_array(profile, "lines");

	for (guint i = 0; i < lines->len; i++) {
		const struct row *row = lines->pdata[i];
		json_object *object = json_append_object(array);

		json_add_text(object, "file", row->spot->file);
		json_object_object_add(object, "line",
				       row->spot->line ? json_object_new_uint64(row->spot->line)
						       : NULL);
		add_times(object, row->times);
	}
	array = json_add_array(profile, "stacks");
	for (guint i = 0; i < stacks->len; i++) {
		const struct row *row = stacks->pdata[i];
		json_object *object = json_append_object(array);

		add_frames(json_add_array(object, "stack"), &row->spot->stack);
		add_times(object, row->times);
	}
	exactness_write(profile, report->sum->exactness);
	if (report->sum->lost)
		json_add_int(document, "lost", (int64_t)report->sum->lost);
	json_append_line(report->out, document);
}

static void append_duration(GString *out, uint64_t duration, const char *after)
{
	hit_value_print_duration(out, duration);
	g_string_append(out, after);
}

static void append_count(GString *out, uint64_t count, const char *noun)
{
	g_string_append_printf(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void append_heading(const struct report *report)
{
	const char *function = report->setting->function;
	GString *out = report->out;

	hit_value_escape(out, function, strlen(function));
	append_count(g_string_append(out, ": "), report->sum->calls, "call");
	if (report->sum->unfinished)
		g_string_append_printf(out, " (%" PRIu64 " unfinished)", report->sum->unfinished);
	append_duration(g_string_append(out, ", "), report->sum->duration, "; ");
	append_duration(out, report->total.cpu, " on a CPU, ");
	append_duration(out, report->total.blocked, " blocked, ");
	append_duration(out, unaccounted(report), " unaccounted for\nfrom ");
	append_count(out, report->samples, "sample");
	g_string_append_printf(out, " at %" PRIu64 " Hz, and ",
			       NS_PER_SECOND / report->setting->period);
	append_count(out, report->waits, "wait");
	g_string_append_c(out, '\n');
}

static void append_times(GString *out, struct times times)
{
	const uint64_t columns[] = { times.cpu, times.blocked };

	for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
		g_autoptr(GString) text = g_string_new(NULL);

		if (columns[i])
			hit_value_print_duration(text, columns[i]);
		g_string_append_printf(out, "%8s ", text->str);
	}
}

static const struct profile_source_line *source_at(const struct report *report, guint position)
{
	return &g_array_index(report->setting->source, struct profile_source_line, position);
}

/* Returns the times of each line of the source, and takes those rows out. */
static struct times *match_source(const struct report *report, GPtrArray *rows)
{
	guint count = report->setting->source->len;
	struct times *times = g_new0(struct times, count + 1);

	for (guint left = rows->len; left--;) {
		const struct row *row = rows->pdata[left];

		for (guint i = 0; i < count; i++) {
			if (source_at(report, i)->number != row->spot->line ||
			    g_strcmp0(source_at(report, i)->file, row->spot->file) != 0)
				continue;
			times[i] = row->times;
			g_ptr_array_remove_index(rows, left);
			break;
		}
	}
	return times;
}

static bool is_worth_showing(const struct times *times, guint count, guint position)
{
	for (guint i = position - MIN(position, CONTEXT_LINES);
	     i <= position + CONTEXT_LINES && i < count; i++)
		if (times[i].cpu || times[i].blocked)
			return true;
	return count <= WHOLE_FUNCTION || !position;
}

static void append_lines(const struct report *report)
{
	g_autoptr(GPtrArray) rows = rows_by(report, line_key, in_source_order);
	g_autofree struct times *times = match_source(report, rows);
	guint count = report->setting->source->len;
	GString *out = report->out;

	g_string_append_printf(out, "\n%8s %8s\n", "cpu", "blocked");
	for (guint i = 0; i < count; i++) {
		if (!is_worth_showing(times, count, i)) {
			if (is_worth_showing(times, count, i - 1))
				g_string_append_printf(out, "%23s\n", "...");
			continue;
		}
		append_times(out, times[i]);
		g_string_append_printf(out, "%5u  ", source_at(report, i)->shown_number);
		report_escape(out, source_at(report, i)->text, strlen(source_at(report, i)->text));
		g_string_append_c(out, '\n');
	}
	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];

		append_times(out, row->times);
		g_string_append_printf(out, "%7s", "");
		if (row->spot->file)
			hit_value_escape(out, row->key, strlen(row->key));
		else
			g_string_append(out, "(at no known line)");
		g_string_append_c(out, '\n');
	}
}

static void print_text(const struct report *report)
{
	g_autoptr(GPtrArray) stacks = stacks_by(report, text_key, DEFAULT_STACKS);

	append_heading(report);
	if (!stacks->len)
		return;
	append_lines(report);
	g_string_append_printf(report->out, "\n%8s %8s\n", "cpu", "blocked");
	for (guint i = 0; i < stacks->len; i++) {
		const struct row *row = stacks->pdata[i];

		append_times(report->out, row->times);
		g_string_append_printf(report->out, " %s\n", row->key);
	}
}

void profile_print(const struct view *view, const struct profile_setting *setting,
		   const struct profile_sum *sum)
{
	struct report report = { setting, sum, .out = view->out };

	weigh(&report);
	if (view->syntax == SYNTAX_JSON)
		print_json(&report);
	else if (view->syntax == SYNTAX_FOLDED)
		print_folded(&report);
	else
		print_text(&report);
	if (sum->lost && view->syntax != SYNTAX_JSON)
		report_warning("%" PRIu64 " hits came too fast, so their calls were not counted",
			       sum->lost);
}
