/*
 * /proc/PID/mem stays with one program, whatever becomes of the number, and waits for no
 * userfaultfd. For the kernel a BPF program copies, since /proc/kcore gives zeros for a bad
 * address.
 */
#include "probe/memory/memory.h"

#include "dwarf/base/failure.h"
#include "probe/base/procs.h"
#include "probe/bpf/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct memory {
	int fd; /* the file, or the program */
	void *page; /* that the program copies to; NULL for a process */
};

/* Its arguments are an address and a size, and it returns 0 if it has copied those bytes. */
static int load_copier(int map, GError **error)
{
	g_auto(assembler) code = assembler_new();
	label too_long = assembler_label(&code);

	emit_load(&code, 8, R3, R1, 0);
	emit_load(&code, 8, R2, R1, 8);
	emit_branch_number(&code, BPF_JGT, R2, RECORD_PAGE, too_long);
	emit_map_value(&code, R1, map, 0);
	emit_call(&code, BPF_FUNC_probe_read_kernel);
	emit_exit(&code);
	assembler_place(&code, too_long);
	emit_return(&code, 1);
	assembler_finish(&code);
	return loader_load(&code, BPF_PROG_TYPE_RAW_TRACEPOINT, false, error);
}

static bool open_kernel(struct memory *memory, GError **error)
{
	int map = loader_inspect(&(struct environment){ 0 }, error)
			  ? loader_shared(RECORD_PAGE, &memory->page, error)
			  : -1;

	if (map < 0) {
		g_prefix_error(error, "cannot read the kernel's memory: ");
		return false;
	}
	memory->fd = load_copier(map, error);
	close(map);
	return memory->fd >= 0;
}

static bool open_process(struct memory *memory, int pid, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", procs_live_thread(pid));

	memory->fd = open(path, O_RDONLY | O_CLOEXEC);
	return memory->fd >= 0 ||
	       fail(error, "cannot read the memory of process %d: %s%s", pid, g_strerror(errno),
		    errno == EACCES ? "\nthat takes the right to trace it, as root has" : "");
}

struct memory *memory_open(int pid, GError **error)
{
	g_autoptr(memory) memory = g_new0(struct memory, 1);

	memory->fd = -1;
	return (pid ? open_process(memory, pid, error) : open_kernel(memory, error))
		       ? g_steal_pointer(&memory)
		       : NULL;
}

void memory_close(struct memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	if (memory->page)
		munmap(memory->page, RECORD_PAGE);
	g_free(memory);
}

/* Within one page. */
static bool read_kernel(const struct memory *memory, uint64_t address, void *to, size_t size)
{
	uint64_t arguments[] = { address, size };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	if (bpf_prog_test_run_opts(memory->fd, &run) || run.retval)
		return false;
	memcpy(to, memory->page, size);
	return true;
}

size_t memory_read(const struct memory *memory, uint64_t address, void *to, size_t size)
{
	size_t done = 0;

	if (!memory->page) {
		ssize_t count = pread(memory->fd, to, size, (off_t)address);

		return MAX(count, 0);
	}
	while (done < size) {
		size_t part = MIN(size - done, RECORD_PAGE - (address + done) % RECORD_PAGE);

		if (!read_kernel(memory, address + done, (char *)to + done, part))
			break;
		done += part;
	}
	return done;
}

/* An address that is only unmapped gives an error instead. */
bool memory_is_gone(const struct memory *memory)
{
	return !memory->page && pread(memory->fd, &(char){ 0 }, 1, 0) == 0;
}
