#include "probe/trace/notes.h"

/* When `young` is full, `old` is dropped, so the notes of calls that never return do not pile up.
 */
struct notes {
	GHashTable *young, *old; /* from the GBytes of a key */
	struct entry_note *taken;
};

static void free_note(void *data)
{
	struct entry_note *note = data;

	g_clear_pointer(&note->fields, g_array_unref);
	g_free(note);
}

static GHashTable *new_table(void)
{
	return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
				     free_note);
}

struct notes *notes_new(void)
{
	struct notes notes = { new_table(), new_table(), NULL };

	return g_memdup2(&notes, sizeof(notes));
}

void notes_free(struct notes *notes)
{
	g_hash_table_unref(notes->young);
	g_hash_table_unref(notes->old);
	g_clear_pointer(&notes->taken, free_note);
	g_free(notes);
}

bool notes_place(const struct note *note, const struct record *record,
		 const struct reading *readings, struct note_place *place)
{
	struct reading owner =
		note->owner < 0 ? (struct reading){ .is_read = true } : readings[note->owner];
	/* In a PID namespace perf does not tell a thread's process. */
	int task = note->is_by_thread || !record->tgid ? record->pid : record->tgid;

	*place = (struct note_place){ task, owner.number, readings[note->position].number };
	return readings[note->position].is_read && owner.is_read;
}

static GBytes *key_of(const struct note *note, const struct noted_hit *hit)
{
	struct {
		uint64_t id;
		struct note_place place;
	} key = { .id = note->id };

	return notes_place(note, hit->record, hit->readings, &key.place)
		       ? g_bytes_new(&key, sizeof(key))
		       : NULL;
}

void notes_make(struct notes *notes, const struct note *note, const struct noted_hit *hit,
		const struct capture *entry, GArray *fields)
{
	GBytes *key = key_of(note, hit);
	unsigned count = entry ? entry->kept.count : 0;

	if (!key)
		return;

	struct entry_note *made = g_malloc(sizeof(*made) + count * sizeof(*made->kept));

	made->stretch = hit->stretch;
	made->fields = fields && fields->len ? g_array_ref(fields) : NULL;
	for (unsigned i = 0; i < count; i++)
		made->kept[i] = hit->readings[entry->kept.reads[i]];
	g_hash_table_remove(notes->old, key);
	if (g_hash_table_size(notes->young) >= NOTE_MAX_PENDING) {
		g_hash_table_unref(notes->old);
		notes->old = notes->young;
		notes->young = new_table();
	}
	g_hash_table_replace(notes->young, key, made);
}

/* Had a call's return and the next one's entry been lost, the second would find the first's note.
 */
const struct entry_note *notes_find(struct notes *notes, const struct note *note,
				    const struct noted_hit *hit)
{
	g_autoptr(GBytes) key = key_of(note, hit);
	GHashTable *table =
		key && g_hash_table_contains(notes->old, key) ? notes->old : notes->young;
	struct entry_note *found = key ? g_hash_table_lookup(table, key) : NULL;

	if (found && note->action == NOTE_TAKE) {
		g_autoptr(GBytes) own_key = NULL;

		g_clear_pointer(&notes->taken, free_note);
		g_hash_table_steal_extended(table, key, (void **)&own_key, (void **)&notes->taken);
	}
	return found && found->stretch == hit->stretch ? found : NULL;
}
