#include "probe/base/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FULL 65536

void outlet_init(struct outlet *outlet)
{
	struct stat status;

	*outlet = (struct outlet){ .text = g_string_sized_new(2 * FULL) };
	outlet->is_file = fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

void outlet_clear(struct outlet *outlet)
{
	g_string_free(outlet->text, TRUE);
}

bool outlet_is_full(const struct outlet *outlet)
{
	return outlet->text->len >= FULL;
}

/* A pipe that polls as writable takes PIPE_BUF at once. Whole lines keep clear of CMD's own. */
static size_t portion(const struct outlet *outlet)
{
	const char *start = outlet->text->str + outlet->written;
	size_t left = outlet->text->len - outlet->written;

	if (outlet->is_file || left <= PIPE_BUF)
		return left;

	const char *end = memrchr(start, '\n', PIPE_BUF);

	return end ? (size_t)(end + 1 - start) : PIPE_BUF;
}

static bool is_writable(struct outlet *outlet, int ms)
{
	struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };

	if (poll(&out, 1, ms) <= 0)
		return false;
	if (out.revents & (POLLERR | POLLHUP | POLLNVAL))
		outlet->failure = out.revents & POLLNVAL ? EBADF : EPIPE;
	return !outlet->failure;
}

bool outlet_flush(struct outlet *outlet, int ms)
{
	/* With nothing to write, this still notices a reader that has gone. */
	while (!outlet->failure && is_writable(outlet, outlet->text->len ? ms : 0) &&
	       outlet->written < outlet->text->len) {
		ssize_t size =
			write(STDOUT_FILENO, outlet->text->str + outlet->written, portion(outlet));

		if (size < 0 && errno != EAGAIN && errno != EINTR)
			outlet->failure = errno;
		outlet->written += MAX(size, 0);
	}
	if (outlet->written < outlet->text->len && !outlet->failure)
		return false;
	g_string_truncate(outlet->text, 0);
	outlet->written = 0;
	return true;
}
