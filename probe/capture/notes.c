#include "probe/capture/notes.h"

/* When `young` is full, `old` is dropped, so the notes of calls that never return do not pile up.
 */
struct notes {
	GHashTable *young, *old; /* from the GBytes of a key */
	struct entry_note *taken;
	GHashTable *landings; /* the GBytes of an id and an address */
};

static void free_note(void *data)
{
	struct entry_note *note = data;

	g_clear_pointer(&note->fields, g_array_unref);
	g_free(note);
}

static GHashTable *new_table(GDestroyNotify free_value)
{
	return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
				     free_value);
}

struct notes *notes_new(void)
{
	struct notes notes = { new_table(free_note), new_table(free_note), NULL, new_table(NULL) };

	return g_memdup2(&notes, sizeof(notes));
}

void notes_free(struct notes *notes)
{
	g_hash_table_unref(notes->young);
	g_hash_table_unref(notes->old);
	g_hash_table_unref(notes->landings);
	g_clear_pointer(&notes->taken, free_note);
	g_free(notes);
}

static struct reading reading_or_zero(const struct reading *readings, int read)
{
	return read < 0 ? (struct reading){ .is_read = true } : readings[read];
}

bool notes_place(const struct note *note, const struct record *record,
		 const struct reading *readings, struct note_place *place)
{
	struct reading goroutine = reading_or_zero(readings, note->goroutine);
	struct reading mark = reading_or_zero(readings, note->mark);
	struct reading position = reading_or_zero(readings, note->position);
	/* In a PID namespace perf does not tell a thread's process. */
	int task = note->reach == NOTE_IN_THREAD || !record->tgid ? record->pid : record->tgid;

	*place = (struct note_place){ note->reach == NOTE_EVERYWHERE ? 0 : task, goroutine.number,
				      position.number, mark.number };
	/* The idle tasks all have the id 0. */
	if (note->reach == NOTE_IN_THREAD && note->position < 0 && !task)
		place->mark = record->cpu;
	return position.is_read && goroutine.is_read && mark.is_read;
}

GBytes *notes_key(const struct note *note, const struct noted_hit *hit, const char *text)
{
	struct {
		uint64_t id;
		struct note_place place;
	} key = { .id = note->id };

	if (!notes_place(note, hit->record, hit->readings, &key.place))
		return NULL;
	return g_string_free_to_bytes(
		g_string_append(g_string_new_len((const char *)&key, sizeof(key)), text));
}

void notes_make(struct notes *notes, const struct note *note, const struct noted_hit *hit,
		const struct capture *entry, GArray *fields)
{
	GBytes *key = notes_key(note, hit, "");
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
		notes->young = new_table(free_note);
	}
	g_hash_table_replace(notes->young, key, made);
}

/* Had a call's return and the next one's entry been lost, the second would find the first's note.
 */
const struct entry_note *notes_find(struct notes *notes, const struct note *note,
				    const struct noted_hit *hit)
{
	g_autoptr(GBytes) key = notes_key(note, hit, "");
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

static GBytes *landing_key(uint32_t id, uint64_t address)
{
	const uint64_t key[] = { id, address };

	return g_bytes_new(key, sizeof(key));
}

void notes_add_landing(struct notes *notes, const struct site_notes *landing)
{
	g_hash_table_add(notes->landings, landing_key(landing->tail.id, landing->landing));
}

static bool await(struct notes *notes, const struct site_notes *site, const struct noted_hit *hit)
{
	const struct reading *address = &hit->readings[site->return_address];
	g_autoptr(GBytes) key = landing_key(site->tail.id, address->number);

	if (!address->is_read || !g_hash_table_contains(notes->landings, key) ||
	    notes_find(notes, &site->tail, hit))
		return false;
	notes_make(notes, &site->tail, hit, NULL, NULL);
	return true;
}

static void hand_on(struct notes *notes, struct note note, const struct noted_hit *hit)
{
	note.action = NOTE_TAKE;

	bool is_found = notes_find(notes, &note, hit);

	note.id = note.next_id;
	if (is_found)
		notes_make(notes, &note, hit, NULL, NULL);
	else
		notes_find(notes, &note, hit);
}

bool notes_watch_tail_call(struct notes *notes, const struct site_notes *site,
			   const struct noted_hit *hit)
{
	if (site->condition >= 0 && !hit->readings[site->condition].number)
		return false;
	switch (site->tail.action) {
	case NOTE_MAKE:
		notes_make(notes, &site->tail, hit, NULL, NULL);
		return false;
	case NOTE_HAND_ON:
		hand_on(notes, site->tail, hit);
		return false;
	case NOTE_AWAIT:
		return (!await(notes, site, hit) || site->records_awaited) && !site->is_silent;
	case NOTE_TAKE:
		return notes_find(notes, &site->tail, hit) && !site->is_silent;
	default:
		return !site->is_silent || site->call.action;
	}
}
