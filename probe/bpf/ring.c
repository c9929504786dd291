#include "probe/bpf/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

/*
 * Hits wait for their turn here, not in the kernel's buffer. That can then be small, and memory is
 * taken only when they come fast.
 */
#define BATCH_BYTES (8U << 20)
/* With stacks that buffer is large, and the first are to be seen at once: they teach the kernel. */
#define STACK_BATCH_BYTES (256U << 10)
/* A reader that takes nothing is not worth memory, so the room grows with what has been taken. */
#define FIRST_BATCH_BYTES (64U << 10)
#define ROOM_PER_TAKEN 4
#define REFILL_EVERY 256

struct ring {
	const struct environment *environment;
	struct ring_buffer *buffer;
	/* libbpf hands records to a callback, so some are copied: each one's size, and then itself.
	 */
	GByteArray *batch;
	size_t next, calls;
	uint64_t horizon, taken; /* the second in bytes */
	struct record record;
};

static size_t padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static bool has_room(const struct ring *ring)
{
	return ring->batch->len - ring->next <
	       (ring->environment->with_stacks
			? STACK_BATCH_BYTES
			: MIN(BATCH_BYTES, FIRST_BATCH_BYTES + ROOM_PER_TAKEN * ring->taken));
}

static int keep(void *context, void *data, size_t size)
{
	GByteArray *batch = ((struct ring *)context)->batch;
	uint64_t length = size;
	size_t start = batch->len;

	g_byte_array_set_size(batch, start + sizeof(length) + padded(size));
	memcpy(batch->data + start, &length, sizeof(length));
	memcpy(batch->data + start + sizeof(length), data, size);
	return has_room(context) ? 0 : -ENOSPC;
}

struct ring *ring_open(const struct environment *environment, GError **error)
{
	struct ring *ring = g_new0(struct ring, 1);

	ring->environment = environment;
	ring->batch = g_byte_array_new();
	ring->buffer = ring_buffer__new(environment->ring, keep, ring, NULL);
	/* Else it would be ready as long as any record waits. */
	if (ring->buffer &&
	    !epoll_ctl(ring_buffer__epoll_fd(ring->buffer), EPOLL_CTL_MOD, environment->ring,
		       &(struct epoll_event){ EPOLLIN | EPOLLET, { 0 } }))
		return ring;
	g_set_error(error, FAILURE, FAILURE_REFUSED, "cannot map the BPF ring buffer: %s",
		    g_strerror(errno));
	ring_close(ring);
	return NULL;
}

void ring_close(struct ring *ring)
{
	ring_buffer__free(ring->buffer);
	g_byte_array_unref(ring->batch);
	g_free(ring);
}

void ring_wait(struct ring *ring, int ms)
{
	epoll_wait(ring_buffer__epoll_fd(ring->buffer), &(struct epoll_event){ 0 }, 1, ms);
}

static void refill(struct ring *ring)
{
	/* Moving what is left takes time, so it waits until that is the lesser part. */
	if (ring->next >= ring->batch->len - ring->next) {
		g_byte_array_remove_range(ring->batch, 0, ring->next);
		ring->next = 0;
	}
	if (has_room(ring))
		ring_buffer__consume(ring->buffer);
}

void ring_begin_pass(struct ring *ring, uint64_t horizon)
{
	refill(ring);
	ring->horizon = horizon;
}

static struct stack_sample stack_of(const struct ring *ring, const struct record_header *header)
{
	const struct record_stack *stack = (const void *)((const char *)header + header->size);
	const uint8_t *pages = stack->pages;
	struct stack_sample sample = {
		.kernel = stack->kernel,
		.kernel_count =
			(size_t)MAX((int32_t)header->kernel_size, 0) / sizeof(*stack->kernel),
		.registers = stack->windows->size || ring->environment->has_task_registers
				     ? stack->registers
				     : NULL,
		.may_have_user = !ring->environment->has_task_registers,
		.register_order = ring->environment->kernel->kernel_registers.frame_order,
		.go_marks = stack->go_marks,
		.steps = stack->walk.is_whole ? (const void *)pages : NULL,
		.step_count = stack->walk.count,
		.digest = stack->walk.digest,
		.space = stack->walk.space,
		.probed = stack->walk.probed,
	};

	for (unsigned i = 0; i < STACK_WINDOWS; pages += stack->windows[i++].size)
		sample.windows[i] = (struct stack_window){ pages, stack->windows[i].size,
							   stack->windows[i].start };
	return sample;
}

const struct record *ring_next(struct ring *ring)
{
	if (ring->next == ring->batch->len || ++ring->calls % REFILL_EVERY == 0)
		refill(ring);
	if (!ring->batch->len)
		return NULL;

	const uint64_t *size = (const void *)(ring->batch->data + ring->next);
	const struct record_header *header = (const void *)(size + 1);
	bool is_in_namespace = ring->environment->pid_namespace.inode;

	if (header->time > ring->horizon)
		return NULL;
	ring->next += sizeof(*size) + padded(*size);
	ring->taken += *size;
	/*
	 * A program reads the clock just before it writes. If another wrote in between, this hit
	 * was still under way at that one's time, so the later time is as true, and keeps the
	 * order.
	 */
	ring->record = (struct record){
		.time = MAX(header->time, ring->record.time),
		.cpu = (int)header->cpu,
		.type = (int)header->tag,
		.pid = (int)(uint32_t)header->task,
		.tgid = (int)(header->task >> 32),
		.counts_losses = true,
		.losses = header->losses,
		.ticket = header->ticket,
		.comm = header->comm,
		.data = (const uint8_t *)header,
		.size = header->size,
	};
	ring->record.thread = is_in_namespace ? (int)header->local.pid : ring->record.pid;
	ring->record.process = is_in_namespace ? (int)header->local.tgid : ring->record.tgid;
	if (header->size && *size > header->size)
		ring->record.stack = stack_of(ring, header);
	return &ring->record;
}
