#include "probe/trace/pairing.h"

#include "dwarf/vars/frame.h"

/* Takes over `tree`, which may be NULL. */
static int read_word(const struct capture *capture, struct value *tree)
{
	g_autoptr(value) word = tree;
	unsigned size = capture->site->where.binary->machine->word_size;

	return word && word->kind != VALUE_UNAVAILABLE
		       ? read_add(capture->reader, (struct read){ READ_NUMBER, word, .size = size },
				  NULL)
		       : -1;
}

/* Under --calls it is the view that pairs them, and only the gate needs these reads. */
static void locate_call(struct capture *capture, enum note_action action, struct capture *entry)
{
	const struct site *site = capture->site->site;
	const struct callgraph_function *call = capture->resolution->call;

	capture->reader->kept = &entry->kept;
	capture->notes.call = (struct note){ call ? NOTE_NONE : action, entry->tag + 1,
					     read_word(capture, frame_position(site)),
					     read_word(capture, frame_goroutine(site)),
					     site->binary->kind != BINARY_USER };
	if (call && call->depth == 1)
		capture->notes.gate = action == NOTE_MAKE ? GATE_OPENS : GATE_CLOSES;
	else if (call)
		capture->notes.gate = action == NOTE_MAKE ? GATE_ENTRY : GATE_RETURN;
}

void pairing_begin(struct capture *entry)
{
	const struct site *site = entry->site->site;

	entry->is_entry = true;
	entry->kept.entry = entry->reader;
	locate_call(entry, NOTE_MAKE, entry);
	if (entry->resolution->call && site->binary->kind == BINARY_USER)
		entry->caller =
			read_word(entry, value_operate(OP_SUBTRACT, frame_return_address(site),
						       value_address(0)));
}

/* A stack pointer alone could be that of a later call, after a longjmp out of the callee. */
static void locate_tail_call(struct capture *capture, enum note_action action)
{
	const struct machine *machine = capture->site->where.binary->machine;
	g_autoptr(value) pointer = value_register(machine->stack_pointer);

	capture->notes.tail =
		(struct note){ action, 0, read_word(capture, value_ref(pointer)), -1, true };
	if (machine->pushes_return_address)
		capture->notes.tail.owner =
			read_word(capture, value_load(value_ref(pointer), machine->word_size));
}

void pairing_join(struct capture *capture, struct capture *entry)
{
	enum site_role role = capture_role(capture);

	if (role == SITE_TAIL_CALL || role == SITE_TAIL_EXIT)
		locate_tail_call(capture, role == SITE_TAIL_CALL ? NOTE_MAKE : NOTE_TAKE);
	capture->entry = entry;
	if (entry)
		locate_call(capture, site_role_is_return(role) ? NOTE_TAKE : NOTE_READ, entry);
}

static bool lacks_position(const struct note *note, bool is_used)
{
	return is_used && note->position < 0;
}

bool pairing_finish(const GPtrArray *all, guint first, GError **error)
{
	g_autoptr(GHashTable) tail_ids = g_hash_table_new(NULL, NULL);

	for (guint i = first; i < all->len; i++) {
		struct capture *capture = all->pdata[i];
		struct site_notes *notes = &capture->notes;

		if (lacks_position(&notes->call, notes->call.action || notes->gate) ||
		    lacks_position(&notes->tail, notes->tail.action))
			return fail(error, "this engine cannot tell the calls of '%s' apart",
				    capture->site->site->name);
		notes->is_silent = notes->tail.action == NOTE_MAKE ||
				   (capture->is_entry && !notes->gate && !capture->fields->len);
		if (!notes->tail.action)
			continue;

		/* Each instance of a function has notes of its own. */
		void *function = capture->site->site->function;

		if (!g_hash_table_contains(tail_ids, function))
			g_hash_table_insert(tail_ids, function, GUINT_TO_POINTER(capture->tag + 1));
		notes->tail.id = GPOINTER_TO_UINT(g_hash_table_lookup(tail_ids, function));
	}
	return true;
}
