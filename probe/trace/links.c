#include "probe/trace/links.h"

#include "dwarf/base/failure.h"
#include "dwarf/binary/linkage.h"
#include "probe/base/procs.h"
#include "probe/bpf/loader.h"
#include "probe/install/addition.h"
#include "probe/scope/workload.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The part of union bpf_attr for this, which Debian 12's headers and libbpf do not have. */
struct link_request {
	uint32_t program, target, attach_type, flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, uprobe_flags, pid, padding;
};

static int create(int program, const char *path, const uint64_t *offsets,
		  const uint64_t *semaphores, unsigned count, int process)
{
	struct link_request request = { program,
					.attach_type = LOADER_UPROBE_MULTI,
					.path = (uintptr_t)path,
					.offsets = (uintptr_t)offsets,
					.semaphores = (uintptr_t)semaphores,
					.count = count,
					.pid = process };

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/*
 * Only a kernel that has them gets as far as to find that a folder takes no uprobe. At first a link
 * for a process saw only its first thread. The fix (46ba0e49b642) came with that for a negative
 * number, which is how libbpf asks for it too.
 */
static bool are_offered(bool for_process)
{
	g_auto(assembler) code = assembler_new();

	emit_return(&code, 0);
	assembler_finish(&code);

	int program = loader_load_for_link(&code, false, NULL);

	if (program < 0)
		return false;

	bool is_offered = create(program, "/", &(uint64_t){ 0 }, NULL, 1, 0) < 0 && errno == EBADF;

	if (is_offered && for_process)
		is_offered =
			create(program, "/", &(uint64_t){ 0 }, NULL, 1, -1) < 0 && errno == EINVAL;
	close(program);
	return is_offered;
}

/* The program of the one process in scope; or NULL. */
static char *sole_program(const struct trace_request *request)
{
	if (request->command)
		return workload_find(request->command[0], NULL);

	int pid = g_array_index(request->pids, int, 0);
	g_autoptr(GArray) children = procs_children(pid);

	return request->pids->len == 1 && !children->len ? g_strdup_printf("/proc/%d/exe", pid)
							 : NULL;
}

bool links_can_serve(const struct trace_request *request, struct binary *binary)
{
	if (!request_is_scoped(request))
		return !request->cgroup && are_offered(false);

	g_autofree char *path = sole_program(request);
	struct stat program, probed;

	return path && !stat(path, &program) && !fstat(binary->file->fd, &probed) &&
	       program.st_dev == probed.st_dev && program.st_ino == probed.st_ino &&
	       !linkage_may_fork(binary) && are_offered(true);
}

int links_attach(int program, const struct plan_event *event, int process, GError **error)
{
	int file = addition_open_file(&event->binary, error);

	if (file < 0)
		return -1;

	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	g_autofree uint64_t *offsets = g_new(uint64_t, event->sites->len);
	g_autofree uint64_t *semaphores = g_new(uint64_t, event->sites->len);

	for (guint i = 0; i < event->sites->len; i++) {
		const struct event_def *def =
			((const struct plan_site *)event->sites->pdata[i])->def;

		offsets[i] = def->offset;
		semaphores[i] = def->semaphore;
	}

	int link = create(program, path, offsets, semaphores, event->sites->len, process);

	if (link < 0)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the kernel refused the probes in %s: %s", event->binary.path,
			    g_strerror(errno));
	close(file);
	return link;
}
