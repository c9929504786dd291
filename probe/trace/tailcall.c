#include "probe/trace/tailcall.h"

/* A callee that never returns, as one that throws, leaves its note behind. */
#define MAX_NOTES (1U << 18)

GHashTable *tailcall_new_notes(void)
{
	return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
				     NULL);
}

bool tailcall_take(GHashTable *notes, const struct capture *capture, int tid,
		   const struct reading *readings)
{
	if (capture->stack_pointer < 0)
		return true;

	const uint64_t key[] = {
		(uintptr_t)capture->event, (uintptr_t)capture->site->site->function, tid,
		readings[capture->stack_pointer].number,
		capture->return_address < 0 ? 0 : readings[capture->return_address].number
	};
	g_autoptr(GBytes) note = g_bytes_new(key, sizeof(key));

	if (capture_role(capture) == SITE_TAIL_EXIT)
		return g_hash_table_remove(notes, note);
	if (g_hash_table_size(notes) >= MAX_NOTES)
		g_hash_table_remove_all(notes);
	g_hash_table_add(notes, g_steal_pointer(&note));
	return false;
}
