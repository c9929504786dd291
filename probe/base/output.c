#include "probe/base/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FULL 65536

void output_init(struct output *output)
{
	struct stat status;

	*output = (struct output){ .text = g_string_sized_new(2 * FULL) };
	output->is_file = fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

void output_clear(struct output *output)
{
	g_string_free(output->text, TRUE);
}

bool output_is_full(const struct output *output)
{
	return output->text->len >= FULL;
}

/* A pipe that polls as writable takes PIPE_BUF at once. Whole lines keep clear of CMD's own. */
static size_t portion(const struct output *output)
{
	const char *start = output->text->str + output->written;
	size_t left = output->text->len - output->written;

	if (output->is_file || left <= PIPE_BUF)
		return left;

	const char *end = memrchr(start, '\n', PIPE_BUF);

	return end ? (size_t)(end + 1 - start) : PIPE_BUF;
}

static bool is_writable(struct output *output, int ms)
{
	struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };

	if (poll(&out, 1, ms) <= 0)
		return false;
	if (out.revents & (POLLERR | POLLHUP | POLLNVAL))
		output->failure = out.revents & POLLNVAL ? EBADF : EPIPE;
	return !output->failure;
}

bool output_flush(struct output *output, int ms)
{
	/* With nothing to write, this still notices a reader that has gone. */
	while (!output->failure && is_writable(output, output->text->len ? ms : 0) &&
	       output->written < output->text->len) {
		ssize_t size =
			write(STDOUT_FILENO, output->text->str + output->written, portion(output));

		if (size < 0 && errno != EAGAIN && errno != EINTR)
			output->failure = errno;
		output->written += MAX(size, 0);
	}
	if (output->written < output->text->len && !output->failure)
		return false;
	g_string_truncate(output->text, 0);
	output->written = 0;
	return true;
}
