/* --print: the values of globals as they are now, with no probe. */
#include "probe/base/interrupt.h"
#include "probe/base/naming.h"
#include "probe/base/output.h"
#include "probe/base/procs.h"
#include "probe/cli/commands.h"
#include "probe/decode/decoder.h"
#include "probe/memory/snapshot.h"
#include "probe/view/lines.h"

#include <errno.h>
#include <poll.h>

#define NS_PER_US 1000
#define LONGEST_SLEEP_MS 100

/* One expression, in one process or in the kernel. */
struct printed {
	int pid;
	struct reader *reader;
	struct decoder *decoder;
};

struct printing {
	const struct options *options;
	GPtrArray *globals;
	GArray *all; /* of struct printed */
	struct codemap *map; /* NULL unless addresses are named */
};

static void clear_printed(void *data)
{
	struct printed *printed = data;

	g_clear_pointer(&printed->decoder, decoder_free);
	g_clear_pointer(&printed->reader, read_free_reader);
}

static bool add_printed(struct printing *job, struct targets *targets, const struct global *global,
			const char *name, GError **error)
{
	const struct field *field = global->field;

	if (!global->pid && global->site.binary->kind == BINARY_USER)
		return fail_as(FAILURE_USAGE, error,
			       "--print reads a running process: name one with -p");

	g_autoptr(value) shown = field_shown(field, global->site.binary->machine);
	g_autoptr(GError) reason = NULL;
	struct printed printed = { global->pid,
				   .reader = snapshot_new(targets, global, global->pid, error) };

	if (!printed.reader)
		return false;
	printed.reader->texts_left = 1;
	printed.decoder =
		decoder_of(&(struct decoding){ printed.reader, .is_pretty = field->is_pretty },
			   shown, &reason);
	g_array_append_val(job->all, printed);
	if (!printed.decoder)
		return fail(error, "cannot print '%s': it %s", field->text, reason->message);
	printed.decoder->name = g_strdup(name);
	if (!job->map && decoder_names_address(printed.decoder))
		job->map = codemap_new(targets);
	return true;
}

static bool prepare(struct printing *job, struct targets *targets, GError **error)
{
	g_autoptr(GHashTable) names = naming_set();

	for (guint i = 0; i < job->options->requests->len; i++) {
		guint first = job->globals->len;

		if (!globals_resolve(targets, options_request(job->options, i), job->globals,
				     error))
			return false;

		g_autofree char *stem =
			field_name(((const struct global *)job->globals->pdata[first])->field, i);
		g_autofree char *name = naming_unique(names, stem, DEFINITION_MAX_ARG_NAME);

		for (guint j = first; j < job->globals->len; j++)
			if (!add_printed(job, targets, job->globals->pdata[j], name, error))
				return false;
	}
	return true;
}

/* Those of the process, and the kernel's. NULL once it has ended. */
static GArray *read_fields(const struct printing *job, int pid)
{
	g_autoptr(GArray) fields = hit_value_array();

	for (guint i = 0; i < job->all->len; i++) {
		const struct printed *each = &g_array_index(job->all, struct printed, i);
		g_autofree struct reading *readings =
			g_new(struct reading, each->reader->reads->len);

		if (each->pid && each->pid != pid)
			continue;
		each->reader->unpack(each->reader, NULL, readings);
		decoder_read(each->decoder,
			     &(struct decoder_source){ readings, .map = job->map, .process = pid },
			     hit_value_add(fields, NULL));
		if (memory_is_gone(snapshot_memory(each->reader)))
			return NULL;
	}
	return g_steal_pointer(&fields);
}

static bool print_hit(const struct printing *job, struct view *view, int pid)
{
	static const struct shown_event event = { "print", .exactness.is_known = true };
	g_autofree char *comm = pid ? procs_name(pid) : g_strdup("kernel");
	g_autoptr(hit) hit =
		hit_new(&event, &(struct record){ g_get_monotonic_time() * NS_PER_US, .pid = pid,
						  .tgid = pid, .thread = pid, .process = pid,
						  .comm = comm });

	hit->fields = read_fields(job, pid);
	return hit->fields && view->take(view, hit);
}

/* A hit for each process that still runs. Returns how many. */
static uint64_t print_round(const struct printing *job, struct view *view, uint64_t most)
{
	const GArray *pids = job->options->query.pids;
	uint64_t count = pids ? 0 : print_hit(job, view, 0);

	for (guint i = 0; pids && i < pids->len && count < most; i++)
		count += print_hit(job, view, g_array_index(pids, int, i));
	return count;
}

/* These two return false if a signal has come. */
static bool flush(struct output *output)
{
	while (!output_flush(output, LONGEST_SLEEP_MS))
		if (interrupt_pending())
			return false;
	return !output->failure;
}

static bool sleep_until(gint64 time)
{
	for (gint64 left; !interrupt_pending() && (left = time - g_get_monotonic_time()) > 0;)
		poll(NULL, 0, (int)MIN(left / G_TIME_SPAN_MILLISECOND + 1, LONGEST_SLEEP_MS));
	return !interrupt_pending();
}

static bool print_all(const struct printing *job, struct view *view, GError **error)
{
	const struct options *options = job->options;
	gint64 start = g_get_monotonic_time(), step = (gint64)(options->interval * G_USEC_PER_SEC);
	g_auto(output) output;

	output_init(&output);
	view->out = output.text;

	uint64_t left = options->max_hits ?: UINT64_MAX, count = print_round(job, view, left);

	if (!count)
		return fail(error, "the process has ended");
	interrupt_catch(true);
	while (flush(&output) && step && count && (left -= count)) {
		gint64 next = ((g_get_monotonic_time() - start) / step + 1) * step;

		if ((options->duration > 0 && (double)next > options->duration * G_USEC_PER_SEC) ||
		    !sleep_until(start + next))
			break;
		count = print_round(job, view, left);
	}
	interrupt_take(NULL);
	interrupt_release();
	return !output.failure || output.failure == EPIPE ||
	       fail(error, "cannot write the values: %s", g_strerror(output.failure));
}

int cmd_print(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(GPtrArray) globals = globals_array();
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct printed));
	g_autoptr(view) view = lines_new(options_syntax(options));
	struct printing job = { options, globals, all, NULL };

	g_array_set_clear_func(all, clear_printed);
	view->is_pretty = options->query.is_pretty;
	if (options->wall_clock)
		lines_use_wall_clock(g_get_monotonic_time() * NS_PER_US);

	bool is_printed = prepare(&job, targets, error) && print_all(&job, view, error);

	codemap_free(job.map);
	return exit_status(is_printed);
}
