#include "probe/capture/beginnings.h"

#include "probe/capture/notes.h"

struct beginnings {
	GHashTable *by_ticket;
	GHashTable *shared; /* the GBytes of the keys that have tickets */
	GHashTable *by_key; /* from GBytes */
	GPtrArray *abandoned; /* calls whose keys later ones have taken */
};

static GArray *share(const GArray *values)
{
	return values ? g_array_ref((GArray *)values) : NULL;
}

struct beginning *beginnings_hold(const struct captured_hit *captured, struct hit *hit)
{
	struct beginning held = { captured->capture,
				  hit,
				  read_copy_readings(captured->capture->reader,
						     captured->source.readings),
				  share(captured->source.lent),
				  share(captured->source.offer),
				  .stretch = captured->stretch };

	return g_memdup2(&held, sizeof(held));
}

void beginnings_drop(struct beginning *beginning)
{
	hit_free(beginning->hit);
	g_array_unref(beginning->readings);
	g_clear_pointer(&beginning->lent, g_array_unref);
	g_clear_pointer(&beginning->offer, g_array_unref);
	g_free(beginning);
}

struct beginnings *beginnings_new(void)
{
	GDestroyNotify drop = (GDestroyNotify)beginnings_drop,
		       unref = (GDestroyNotify)g_bytes_unref;
	struct beginnings all = { g_hash_table_new_full(NULL, NULL, NULL, drop),
				  g_hash_table_new_full(g_bytes_hash, g_bytes_equal, unref, NULL),
				  g_hash_table_new_full(g_bytes_hash, g_bytes_equal, unref, drop),
				  g_ptr_array_new_with_free_func(drop) };

	return g_memdup2(&all, sizeof(all));
}

void beginnings_free(struct beginnings *all)
{
	g_hash_table_unref(all->by_ticket);
	g_hash_table_unref(all->shared);
	g_hash_table_unref(all->by_key);
	g_ptr_array_unref(all->abandoned);
	g_free(all);
}

void beginnings_add(struct beginnings *all, uint64_t ticket, struct beginning *beginning)
{
	g_hash_table_insert(all->by_ticket, GSIZE_TO_POINTER(ticket), beginning);
}

bool beginnings_can_share(const struct beginnings *all, GBytes *key)
{
	return g_hash_table_size(all->shared) < TICKET_MAX_SHARED &&
	       !g_hash_table_contains(all->shared, key);
}

uint32_t beginnings_share(struct beginnings *all, GBytes *key, struct beginning *beginning)
{
	g_hash_table_add(all->shared, g_bytes_ref(key));
	beginnings_add(all, g_hash_table_size(all->shared), beginning);
	return g_hash_table_size(all->shared);
}

struct beginning *beginnings_find(const struct beginnings *all, uint64_t ticket)
{
	return g_hash_table_lookup(all->by_ticket, GSIZE_TO_POINTER(ticket));
}

void beginnings_return(struct beginnings *all, uint64_t ticket)
{
	if (ticket > TICKET_MAX_SHARED)
		g_hash_table_remove(all->by_ticket, GSIZE_TO_POINTER(ticket));
}

/* NULL unless all of it has been read. Two texts that are cut alike may still differ. */
static GBytes *key_of(const struct captured_hit *hit)
{
	const struct capture *capture = hit->capture;
	g_auto(hit_value) value = { .kind = HIT_VALUE_TEXT };
	g_autoptr(GString) text = g_string_new(NULL);

	if (capture->span.key) {
		decoder_read(capture->span.key, &hit->source, &value);
		hit_value_print(text, &value);
	}
	if (value.kind == HIT_VALUE_FAULT || value.kind == HIT_VALUE_UNAVAILABLE ||
	    hit_value_has_cut(&value))
		return NULL;
	return notes_key(&capture->span.note,
			 &(struct noted_hit){ hit->record, hit->source.readings, hit->stretch },
			 text->str);
}

static struct beginning *take(struct beginnings *all, GBytes *key)
{
	g_autoptr(GBytes) own_key = NULL;
	struct beginning *taken = NULL;

	g_hash_table_steal_extended(all->by_key, key, (void **)&own_key, (void **)&taken);
	return taken;
}

bool beginnings_open(struct beginnings *all, const struct captured_hit *hit, struct beginning *held)
{
	g_autoptr(GBytes) key = key_of(hit);
	g_autoptr(beginning) forerunner = key ? take(all, key) : NULL;

	if (forerunner && hit->capture->span.keeps_forerunner)
		g_ptr_array_add(all->abandoned, g_steal_pointer(&forerunner));
	if (!key || g_hash_table_size(all->by_key) + all->abandoned->len >= SPAN_MAX_OPEN) {
		beginnings_drop(held);
		return false;
	}
	g_hash_table_insert(all->by_key, g_steal_pointer(&key), held);
	return true;
}

bool beginnings_close(struct beginnings *all, const struct captured_hit *hit,
		      struct beginning **beginning)
{
	g_autoptr(GBytes) key = key_of(hit);

	*beginning = key ? take(all, key) : NULL;
	return key;
}

GPtrArray *beginnings_list(const struct beginnings *all)
{
	GPtrArray *open = g_ptr_array_new();
	GHashTableIter each;
	void *beginning;

	g_ptr_array_extend(open, all->abandoned, NULL, NULL);
	for (g_hash_table_iter_init(&each, all->by_key);
	     g_hash_table_iter_next(&each, NULL, &beginning);)
		g_ptr_array_add(open, beginning);
	return open;
}
