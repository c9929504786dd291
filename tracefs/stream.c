#include "tracefs/stream.h"

#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <fcntl.h>
#include <kbuffer.h>
#include <string.h>
#include <tracefs.h>

#define NS_PER_US 1000

#define TOTAL_BUFFER_KB 32768
#define MIN_BUFFER_KB 1024
#define MAX_BUFFER_KB 8192
/* A buffer that dropped records was full, and so gives far more pages than this. */
#define BUSY_PAGES 16

struct cpu {
	int number, fd;
	struct tracefs_cpu *reader;
	struct kbuffer *parser;
	void *page;
	const void *next; /* the record that the parser is at, or NULL */
	unsigned long long time;
	uint64_t dropped;
	unsigned pages_read; /* since `dropped` was read */
};

struct stream {
	const struct instance *instance;
	GPtrArray *cpus;
	GPtrArray *ready; /* those that may have more in this pass */
	struct cpu *current; /* gave `record`, and has yet to move past it */
	struct record record;
	uint64_t horizon;
	int64_t clock_offset; /* not 0 in a time namespace */
	int marker;
};

static void free_cpu(void *data)
{
	struct cpu *cpu = data;

	tracefs_cpu_free_fd(cpu->reader);
	close(cpu->fd);
	kbuffer_free(cpu->parser);
	g_free(cpu->page);
	g_free(cpu);
}

static char *cpu_file(const struct stream *stream, int number, const char *file)
{
	g_autofree char *inner = g_strdup_printf("per_cpu/cpu%d/%s", number, file);

	return instance_file(instance_name(stream->instance), inner);
}

static bool open_cpu(struct stream *stream, int number, GError **error)
{
	g_autofree char *file = cpu_file(stream, number, "trace_pipe_raw");
	int fd = tracefile_open(file, O_RDONLY | O_NONBLOCK, error);

	if (fd < 0)
		return false;

	struct cpu *cpu = g_new0(struct cpu, 1);

	cpu->number = number;
	cpu->fd = fd;
	/* A new instance's sub-buffers are one page each. */
	cpu->reader = tracefs_cpu_alloc_fd(fd, getpagesize(), true);
	cpu->page = g_malloc0(getpagesize());
	cpu->parser = kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST);
	g_ptr_array_add(stream->cpus, cpu);
	return true;
}

bool stream_enlarge(const struct stream *stream, GError **error)
{
	g_autofree char *size =
		g_strdup_printf("%u", CLAMP(TOTAL_BUFFER_KB / MAX(stream->cpus->len, 1),
					    MIN_BUFFER_KB, MAX_BUFFER_KB));

	return instance_write(stream->instance, "buffer_size_kb", size, error);
}

static bool configure(const struct instance *instance, GError **error)
{

	/* The default clock is not comparable between CPUs. Options are inherited from the top. */
	return instance_write(instance, "trace_clock", "mono", error) &&
	       instance_write(instance, "options/overwrite", "0", error) &&
	       instance_write(instance, "options/markers", "1", error) &&
	       instance_write(instance, "options/stacktrace", "0", error) &&
	       instance_write(instance, "options/userstacktrace", "0", error);
}

struct stream *stream_open(const struct instance *instance, GError **error)
{
	g_autoptr(stream) opened = g_new0(struct stream, 1);
	g_autofree char *folder = instance_file(instance_name(instance), "per_cpu");
	g_autofree char *marker = instance_file(instance_name(instance), "trace_marker");
	g_autoptr(GPtrArray) names = tracefile_folders(folder);

	opened->instance = instance;
	opened->cpus = g_ptr_array_new_with_free_func(free_cpu);
	opened->ready = g_ptr_array_new();
	opened->marker = tracefile_open(marker, O_WRONLY, error);
	if (opened->marker < 0 || !configure(instance, error))
		return NULL;
	for (guint i = 0; i < names->len; i++) {
		const char *number = (const char *)names->pdata[i] + strlen("cpu");

		if (!open_cpu(opened, (int)g_ascii_strtoull(number, NULL, 10), error))
			return NULL;
	}
	return g_steal_pointer(&opened);
}

void stream_close(struct stream *stream)
{
	if (!stream)
		return;
	if (stream->marker >= 0)
		close(stream->marker);
	g_ptr_array_unref(stream->cpus);
	g_ptr_array_unref(stream->ready);
	g_free(stream);
}

static bool fill(struct cpu *cpu)
{
	while (!cpu->next) {
		if (tracefs_cpu_read(cpu->reader, cpu->page, true) <= 0)
			return false;
		cpu->pages_read++;
		kbuffer_load_subbuffer(cpu->parser, cpu->page);
		cpu->next = kbuffer_read_event(cpu->parser, &cpu->time);
	}
	return true;
}

uint64_t stream_now(const struct stream *stream)
{
	return g_get_monotonic_time() * NS_PER_US + stream->clock_offset;
}

void stream_begin_pass(struct stream *stream, uint64_t horizon)
{
	stream->horizon = horizon;
	g_ptr_array_set_size(stream->ready, 0);
	g_ptr_array_extend(stream->ready, stream->cpus, NULL, NULL);
}

static struct cpu *find_earliest(struct stream *stream)
{
	struct cpu *earliest = NULL;

	for (guint left = stream->ready->len; left--;) {
		struct cpu *cpu = stream->ready->pdata[left];

		if (!fill(cpu) || cpu->time > stream->horizon)
			g_ptr_array_remove_index_fast(stream->ready, left);
		else if (!earliest || cpu->time < earliest->time)
			earliest = cpu;
	}
	return earliest;
}

const struct record *stream_next(struct stream *stream)
{
	struct cpu *cpu = stream->current;
	struct common_fields common;

	if (cpu)
		cpu->next = kbuffer_next_event(cpu->parser, &cpu->time);
	cpu = stream->current = find_earliest(stream);
	if (!cpu)
		return NULL;
	memcpy(&common, cpu->next, sizeof(common));
	stream->record = (struct record){
		.time = cpu->time,
		.cpu = cpu->number,
		.type = common.type,
		.pid = common.pid,
		.data = cpu->next,
		.size = kbuffer_event_size(cpu->parser),
	};
	return &stream->record;
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
}

static void read_dropped(const struct stream *stream, struct cpu *cpu)
{
	g_autofree char *file = cpu_file(stream, cpu->number, "stats");
	g_autofree char *stats = tracefile_read(file, NULL);

	if (stats)
		cpu->dropped = number_after(stats, "\noverrun:") +
			       number_after(stats, "\ncommit overrun:") +
			       number_after(stats, "\ndropped events:");
	cpu->pages_read = 0;
}

uint64_t stream_dropped(struct stream *stream, bool exact)
{
	uint64_t total = 0;

	for (guint i = 0; i < stream->cpus->len; i++) {
		struct cpu *cpu = stream->cpus->pdata[i];

		if (exact || cpu->pages_read >= BUSY_PAGES)
			read_dropped(stream, cpu);
		total += cpu->dropped;
	}
	return total;
}

bool stream_mark(const struct stream *stream)
{
	/* The kernel copies this with page faults off, so it must be in a page that is present. */
	char text[] = "\n";

	return tracefile_write_to(stream->marker, text);
}

bool stream_read_mark(struct stream *stream, int *pid, GError **error)
{
	stream_begin_pass(stream, UINT64_MAX);

	const struct record *mark = stream_next(stream);

	if (!mark)
		return refuse(error, "the tracing instance records nothing\n"
				     "the kernel turns tracing off after a fault in it: see dmesg");
	*pid = mark->pid;
	/*
	 * In a time namespace this process has a clock of its own. The mark was made a moment ago,
	 * so the offset errs early, which only makes records wait a little longer.
	 */
	if (ABS((int64_t)(mark->time - stream_now(stream))) > (int64_t)G_USEC_PER_SEC * NS_PER_US ||
	    mark->time > stream_now(stream) + NS_PER_US)
		stream->clock_offset += (int64_t)(mark->time - stream_now(stream));
	return true;
}
