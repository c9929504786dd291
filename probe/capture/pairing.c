#include "probe/capture/pairing.h"

#include "dwarf/vars/call_identity.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/go_stacks.h"

/* The notes that a function has for its tail calls. Each takes an id, after those of entries. */
enum tail_note {
	TAIL_NOTE_PLAIN,
	TAIL_NOTE_IN_FLIGHT,
	TAIL_NOTE_AWAITED,
	TAIL_NOTE_KINDS,
};

#define FIRST_TAIL_ID (1U << 30)

/* Takes over `tree`. Returns -1 for NULL; and also if the engine cannot read it, which is noted. */
static int read_sized(struct capture *capture, struct value *tree, unsigned size, bool is_needed)
{
	g_autoptr(value) number = tree;
	int read = number && number->kind != VALUE_UNAVAILABLE
			   ? read_add(capture->reader,
				      (struct read){ READ_NUMBER, number, .size = size,
						     .is_of_call = true },
				      NULL)
			   : -1;

	capture->cannot_pair |= number && read < 0 && is_needed;
	return read;
}

static int read_word(struct capture *capture, struct value *tree)
{
	return read_sized(capture, tree, capture->reader->where.binary->machine->word_size, true);
}

static struct value *linked_return_address(const struct site *site)
{
	return value_operate(OP_SUBTRACT, call_identity_return_address(site), value_address(0));
}

static bool pairs_returns(const struct capture *capture)
{
	return capture->resolution->spec->part == PART_RETURN;
}

/*
 * A return has the registers in the key of its note. A line never takes its note, so with such a
 * key each call would leave one behind. It has them in the witness instead. The upper bits of a
 * return address are left out, since aarch64 may sign it there.
 */
static int read_witness(struct capture *capture)
{
	const struct site *site = capture->site->site;

	if (site->binary->kind != BINARY_USER || function_language(site->function)->moves_stacks)
		return -1;

	struct value *witness = value_bits(call_identity_return_address(site), 0, 32);
	struct value *registers = pairs_returns(capture) ? NULL : call_identity_registers(site);

	if (registers)
		witness =
			value_operate(OP_OR, witness,
				      value_operate(OP_SHIFT_LEFT, registers, value_constant(32)));
	return read_sized(capture, witness, sizeof(uint64_t), false);
}

static enum gate gate_of(const struct capture *capture, enum note_action action)
{
	const struct callgraph_function *call = capture->resolution->call;

	/* The call goes on, in code that is probed or on its way to a landing. */
	if (capture_role(capture) == SITE_DEPARTURE &&
	    (call->depth > 1 || capture->site->successor || g_hash_table_size(call->landings)))
		return GATE_ENTRY;
	if (call->depth == 1)
		return action == NOTE_MAKE ? GATE_OPENS : GATE_CLOSES;
	return action == NOTE_MAKE ? GATE_ENTRY : GATE_RETURN;
}

/* Where there is a gate, it is capture/calltree that pairs them, by these same reads. */
static void locate_call(struct capture *capture, enum note_action action, struct capture *entry)
{
	const struct site *site = capture->site->site;
	struct note *note = &capture->notes.call;
	struct binary *runtime =
		capture->resolution->call ? capture->resolution->call->cgo_runtime : NULL;

	capture->reader->kept = &entry->kept;
	note->id = entry->tag + 1;
	note->position = read_word(capture, runtime ? go_stacks_position(runtime, site)
						    : call_identity_position(site));
	note->goroutine = read_word(capture, runtime ? go_stacks_goroutine(runtime, site)
						     : frame_goroutine(site));
	note->mark =
		pairs_returns(capture) ? read_word(capture, call_identity_registers(site)) : -1;
	note->reach = site->binary->kind == BINARY_USER ? NOTE_IN_PROCESS : NOTE_IN_THREAD;
	if (capture == entry || entry->notes.witness >= 0)
		capture->notes.witness = read_witness(capture);
	if (capture->resolution->call)
		capture->notes.gate = gate_of(capture, action);
	else
		note->action = action;
}

void pairing_begin(struct capture *entry)
{
	const struct site *site = entry->site->site;
	unsigned word = site->binary->machine->word_size;

	entry->is_entry = true;
	entry->kept.entry = entry->reader;
	locate_call(entry, NOTE_MAKE, entry);
	if (entry->notes.witness >= 0 && entry->part == SUBJECT_PARTNER)
		entry->kept.reads[entry->kept.count++] = entry->notes.witness;
	if (!entry->resolution->call || site->binary->kind != BINARY_USER)
		return;
	entry->notes.return_address = read_sized(entry, linked_return_address(site), word, false);
	if (site->binary->machine->frame_pointer && !entry->resolution->call->cgo_runtime)
		entry->frame_pointer = read_sized(
			entry, call_identity_register(site, site->binary->machine->frame_pointer),
			word, false);
}

static struct note tail_note(enum note_action action, enum tail_note kind, enum tail_note next)
{
	return (struct note){ action, kind, .goroutine = -1, .next_id = next };
}

static struct note tail_note_of(const struct site *site)
{
	enum tail_note own = site->is_in_flight ? TAIL_NOTE_IN_FLIGHT : TAIL_NOTE_PLAIN;

	switch (site->role) {
	case SITE_TAIL_CALL:
		return tail_note(NOTE_MAKE, own, own);
	case SITE_TAIL_ENTRY:
		return tail_note(NOTE_HAND_ON, TAIL_NOTE_IN_FLIGHT, TAIL_NOTE_PLAIN);
	case SITE_TAIL_JUMP:
		return tail_note(NOTE_HAND_ON, TAIL_NOTE_PLAIN, TAIL_NOTE_IN_FLIGHT);
	case SITE_TAIL_EXIT:
		return tail_note(NOTE_TAKE, own, own);
	case SITE_DEPARTURE:
		return tail_note(NOTE_AWAIT, TAIL_NOTE_AWAITED, TAIL_NOTE_AWAITED);
	default:
		return tail_note(NOTE_TAKE, TAIL_NOTE_AWAITED, TAIL_NOTE_AWAITED);
	}
}

static void locate_tail_call(struct capture *capture)
{
	const struct site *site = capture->site->site;
	struct site_notes *notes = &capture->notes;

	if (site->is_unplaced ||
	    (site->role == SITE_DEPARTURE &&
	     !g_hash_table_contains(capture->resolution->awaited, site->function)))
		return;

	struct value *mark = call_identity_registers(site);

	notes->tail = tail_note_of(site);
	/* The approach to one landing may be another landing, whose note it must leave alone. */
	if (notes->tail.id == TAIL_NOTE_AWAITED)
		mark = value_operate(OP_XOR, mark ?: value_constant(0),
				     call_identity_return_address(site));
	notes->tail.position = read_word(capture, call_identity_position(site));
	notes->tail.mark = read_word(capture, mark);
	if (site->role == SITE_DEPARTURE)
		notes->return_address = read_word(capture, linked_return_address(site));
	if (site->role == SITE_LANDING)
		notes->landing = site->landing;
}

void pairing_join(struct capture *capture, struct capture *entry)
{
	const struct site *site = capture->site->site;
	enum site_role role = capture_role(capture);

	if (!site)
		return;
	if (site->condition)
		capture->notes.condition = read_word(capture, value_ref(site->condition));
	if (site_role_is_of_tail_call(role))
		locate_tail_call(capture);
	capture->entry = entry;
	if (entry)
		locate_call(capture, site_role_is_return(role) ? NOTE_TAKE : NOTE_READ, entry);
}

bool pairing_confine(struct capture *capture, const struct capture *top, GError **error)
{
	const struct site *site = capture->site ? capture->site->site : NULL;
	struct binary *binary = top->site->site->binary;
	struct note *within = &capture->notes.within;

	*within = (struct note){ NOTE_READ, 0, -1, -1, -1, .reach = NOTE_IN_THREAD };
	capture->notes.is_gate_in_program = binary->kind == BINARY_USER;
	if (top->notes.call.goroutine < 0)
		return true;
	capture->go_runtime = binary;
	within->reach = NOTE_IN_PROCESS;
	within->goroutine =
		read_word(capture, (site && site->function ? frame_goroutine(site) : NULL)
					   ?: go_stacks_goroutine_of_thread(binary));
	return within->goroutine >= 0 ||
	       fail(error,
		    "outside Go's own code, the goroutine that runs is found only with BPF, debug info and a thread-local copy, which on aarch64 takes cgo");
}

/* A call tree wants to know when a call has jumped away, and when it has been abandoned. */
static void decide_what_is_recorded(struct capture *capture)
{
	struct site_notes *notes = &capture->notes;
	enum site_role role = capture_role(capture);

	if (!capture->resolution->call) {
		notes->is_silent = capture->part == SUBJECT_PARTNER && !capture->lent->len;
		notes->counts_calls = notes->call.action && capture->resolution->counts_calls;
		return;
	}
	/* As when a result is in memory, and only the entry has its address. */
	if (notes->gate && capture->reader->kept->count)
		notes->call.action = capture->is_entry	      ? NOTE_MAKE
				     : role == SITE_DEPARTURE ? NOTE_READ
							      : NOTE_TAKE;
	notes->is_silent = !notes->gate;
	notes->records_awaited = true;
}

bool pairing_finish(const GPtrArray *all, guint first, GError **error)
{
	g_autoptr(GHashTable) tail_ids = g_hash_table_new(NULL, NULL);

	for (guint i = first; i < all->len; i++) {
		struct capture *capture = all->pdata[i];
		struct note *tail = &capture->notes.tail;

		if (capture->cannot_pair)
			return fail(error, "this engine cannot tell the calls of '%s' apart",
				    capture->site->site->name);
		decide_what_is_recorded(capture);
		if (!tail->action)
			continue;

		/* Each instance of a function has notes of its own. */
		void *function = capture->site->site->function;

		if (!g_hash_table_contains(tail_ids, function))
			g_hash_table_insert(
				tail_ids, function,
				GUINT_TO_POINTER(FIRST_TAIL_ID + TAIL_NOTE_KINDS * capture->tag));
		tail->id += GPOINTER_TO_UINT(g_hash_table_lookup(tail_ids, function));
		tail->next_id += GPOINTER_TO_UINT(g_hash_table_lookup(tail_ids, function));
	}
	return true;
}

static bool is_unknown(const struct decoder *part, void *unused G_GNUC_UNUSED)
{
	return part->form == DECODE_NONE || value_has_kind(part->tree, VALUE_UNKNOWN);
}

static bool needs_landing(const struct capture *departure, bool is_summary)
{
	if (departure->part == SUBJECT_BEGINNING)
		return !departure->span.note.action;
	if (!is_summary || departure->part == SUBJECT_END)
		return true;
	for (guint i = 0; i < departure->keys->len; i++)
		if (decoder_any(departure->keys->pdata[i], is_unknown, NULL))
			return true;
	return decoder_any(departure->condition, is_unknown, NULL);
}

/* False if the site has no room for the reads. */
static bool read_claim(struct capture *capture, const struct capture *unplaced)
{
	const struct site *site = capture->site->site;
	struct claim_notes *claim = &capture->notes.claim;

	claim->id = unplaced->tag;
	claim->position = read_word(capture, call_identity_position(site));
	claim->mark = read_word(
		capture, value_operate(OP_ADD, call_identity_registers(site) ?: value_constant(0),
				       call_identity_return_address(site)));
	if (site->role == SITE_DEPARTURE) {
		claim->return_address = read_word(capture, call_identity_return_address(site));
		claim->function = read_word(capture, value_address(site->function->entry));
		claim->serial =
			read_sized(capture, value_context(CONTEXT_CLAIM), sizeof(uint64_t), true);
	}
	return !capture->cannot_pair;
}

/* The function's sites at which a call ends. Those of a spec are together, and before this one. */
static GPtrArray *ends_of(const GPtrArray *all, const struct capture *unplaced)
{
	GPtrArray *ends = g_ptr_array_new();

	for (guint left = unplaced->tag; left--;) {
		struct capture *each = all->pdata[left];
		enum site_role role = capture_role(each);

		if (each->resolution != unplaced->resolution)
			break;
		if (each->site->site->function == unplaced->site->site->function &&
		    (role == SITE_EXIT || role == SITE_TAIL_EXIT || role == SITE_DEPARTURE))
			g_ptr_array_add(ends, each);
	}
	return ends;
}

static void add_claims_for(const GPtrArray *all, struct capture *unplaced, bool is_summary)
{
	g_autoptr(GPtrArray) ends = ends_of(all, unplaced);
	bool is_of_use = false;

	for (guint i = 0; i < ends->len; i++)
		is_of_use |= capture_role(ends->pdata[i]) == SITE_DEPARTURE &&
			     needs_landing(ends->pdata[i], is_summary);
	if (!is_of_use || !read_claim(unplaced, unplaced))
		return;
	for (guint i = 0; i < ends->len; i++)
		if (!read_claim(ends->pdata[i], unplaced))
			return;
	unplaced->notes.claim.action = CLAIM_LAND;
	for (guint i = 0; i < ends->len; i++) {
		struct capture *each = ends->pdata[i];

		each->notes.claim.action =
			capture_role(each) == SITE_DEPARTURE ? CLAIM_MAKE : CLAIM_DROP;
		each->unplaced = unplaced;
	}
}

void pairing_add_claims(const GPtrArray *all, bool is_summary)
{
	for (guint i = 0; i < all->len; i++)
		if (capture_is_unplaced(all->pdata[i]))
			add_claims_for(all, all->pdata[i], is_summary);
}
