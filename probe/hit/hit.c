#include "probe/hit/hit.h"

/* The kernel's TASK_COMM_LEN. */
#define COMM_SIZE 16

struct owned_hit {
	struct hit hit;
	char comm[COMM_SIZE + 1];
};

struct hit *hit_new(const struct shown_event *event, const struct record *record)
{
	struct owned_hit *own = g_new(struct owned_hit, 1);

	g_strlcpy(own->comm, record->comm ?: "", sizeof(own->comm));
	own->hit = (struct hit){ event, event->exactness,
				 .record = { record->time, record->cpu, .pid = record->pid,
					     .tgid = record->tgid, .thread = record->thread,
					     .process = record->process, .comm = own->comm } };
	return &own->hit;
}

static void free_call(void *data)
{
	struct shown_call *call = data;

	g_array_unref(call->fields);
	g_clear_pointer(&call->results, g_array_unref);
	g_clear_pointer(&call->calls, g_ptr_array_unref);
	g_free(call);
}

GPtrArray *hit_call_array(void)
{
	return g_ptr_array_new_with_free_func(free_call);
}

void hit_free(struct hit *hit)
{
	g_clear_pointer(&hit->fields, g_array_unref);
	g_clear_pointer(&hit->keys, g_array_unref);
	g_clear_pointer(&hit->stack.frames, g_array_unref);
	g_clear_pointer(&hit->writer, g_array_unref);
	g_clear_pointer(&hit->call, free_call);
	g_free(hit);
}
