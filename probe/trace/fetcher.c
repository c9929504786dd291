/*
 * A uprobe builds its record in one page. A `:string` that does not fit there comes out as false
 * text, and some kernels write past the page. So a program's text is fetched as a window of fixed
 * size,
 *     v2=+0(%di):u64[64] v3=+512(%di):u64[64]
 * in which the NUL is looked for here. What the kernel cannot read of a window, it fills with
 * zeros. A kprobe leaves old bytes there instead, but has no such page, and so does use `:string`.
 *
 * A text may end in a word that lies across the end of its mapping. Newer kernels keep none of that
 * word's bytes, so there the window is of single bytes, which takes several times as long.
 */
#include "probe/trace/fetcher.h"

#include "dwarf/base/failure.h"
#include "probe/trace/shared_event.h"
#include "tracefs/features.h"

#include <string.h>

/* Each hit pays for all of a window, however short the text. */
#define FIELD_WINDOW 1024
#define MEMBER_WINDOW 128
#define SMALLEST_WINDOW 16
#define ROOM_PER_TEXT 32 /* for its pointer, its length and the word before it */
#define ARGS_PER_TEXT 3 /* likewise */
#define USUAL_ARG_LENGTH 48
#define PAGE 4096
#define WORD sizeof(uint64_t)

static size_t room_left(const struct fetcher *fetcher)
{
	return fetcher->leaves.max_record_size - fetcher->leaves.record_size;
}

static int add_load(struct fetcher *fetcher, const struct read *read, int64_t offset,
		    const char *type, GError **error)
{
	struct value *load = value_load(value_add(value_ref(read->value), offset), 1);
	g_autoptr(value) whole = read->in_user_memory ? value_in_user_memory(load) : load;
	g_autofree char *fetch = lower_fetch(&fetcher->reader.where, whole, error);

	return fetch ? formula_add_arg(&fetcher->leaves, fetch, type, error) : -1;
}

/* The size of the loads that its window is fetched in. */
static unsigned unit_of(const struct read *read)
{
	if (read->kind != READ_STRING && !read->count)
		return MIN(read->size & -read->size, WORD);
	if (features_has_quirk(QUIRK_KEEPS_PARTIAL_LOAD))
		return WORD;
	return read->count ? MIN(read->element_size & -read->element_size, WORD) : 1;
}

static bool add_window(struct fetcher *fetcher, const struct read *read, struct fetched *fetched,
		       GError **error)
{
	unsigned unit = fetched->unit = unit_of(read);

	for (unsigned at = 0; at < fetched->size; at += unit * DEFINITION_MAX_ARRAY) {
		g_autofree char *type =
			g_strdup_printf("u%u[%u]", 8 * unit,
					MIN((fetched->size - at) / unit, DEFINITION_MAX_ARRAY));
		int arg = add_load(fetcher, read, at, type, error);

		if (arg < 0)
			return false;
		fetched->arg = at ? fetched->arg : arg;
	}
	return true;
}

/* The room is shared out among the fields of text that are yet to come. */
static unsigned window_size(const struct fetcher *fetcher, const struct read *read)
{
	unsigned texts = fetcher->reader.texts_left;
	size_t share = room_left(fetcher) / MAX(texts, 1);
	size_t size = MIN(share - MIN(share, ROOM_PER_TEXT), texts ? FIELD_WINDOW : MEMBER_WINDOW);
	size_t args = MIN(DEFINITION_MAX_ARGS - fetcher->leaves.def->args->len,
			  (DEFINITION_MAX_LINE - fetcher->leaves.line_length) / USUAL_ARG_LENGTH) /
		      MAX(texts, 1);

	size = MIN(size, (args - MIN(args, ARGS_PER_TEXT)) * DEFINITION_MAX_ARRAY * unit_of(read));
	if (read->count && read->count->kind == VALUE_CONSTANT)
		size = MIN(size,
			   MIN(read->count->number, FIELD_WINDOW) * read->element_size + WORD - 1);
	return MAX(size / WORD * WORD, SMALLEST_WINDOW);
}

static bool add_pointer(struct fetcher *fetcher, const struct read *read, struct fetched *fetched,
			GError **error)
{
	fetched->is_certain = read_is_certain(&fetcher->reader, read->value);
	return fetched->is_certain ||
	       (fetched->formula = formula_of_pointer(&fetcher->leaves, read->value,
						      read->in_user_memory, error));
}

static bool accept_bytes(struct fetcher *fetcher, const struct read *read, struct fetched *fetched,
			 GError **error)
{
	/* This leaves the room to whoever asks for fewer. */
	if (!read->count && read->size + WORD > room_left(fetcher))
		return fail_as(FAILURE_UNSUPPORTED, error, "does not fit in the kernel's record");
	if (read->count &&
	    !(fetched->count = formula_of(&fetcher->leaves, read->count, WORD, true, error)))
		return false;
	if (!add_pointer(fetcher, read, fetched, error))
		return false;
	fetched->size = read->count ? window_size(fetcher, read) : read->size;
	return add_window(fetcher, read, fetched, error);
}

bool fetcher_outgrows_perf(const struct fetcher *fetcher)
{
	return fetcher->strings > !features_has_quirk(QUIRK_SMALL_PERF_RECORDS);
}

/* Only perf records the registers and the stack that it takes to unwind. */
static bool count_string(struct fetcher *fetcher, GError **error)
{
	fetcher->strings++;
	if (!fetcher->with_stacks || !fetcher_outgrows_perf(fetcher))
		return true;
	fetcher->strings--;
	return fail_as(
		FAILURE_UNSUPPORTED, error,
		"is more text than this kernel can record together with a stack, unless by BPF");
}

static bool accept_string(struct fetcher *fetcher, const struct read *read, struct fetched *fetched,
			  GError **error)
{
	if (read_is_comm(read)) {
		fetched->arg = FETCHER_ARG_COMM;
		return true;
	}
	if (!add_pointer(fetcher, read, fetched, error))
		return false;
	if (fetcher->leaves.def->kind != EVENT_UPROBE) {
		/* Where the pointer is in a register, the kernel's word on the string is enough. */
		if (read->value->kind == VALUE_REGISTER)
			g_clear_pointer(&fetched->formula, value_unref);
		return count_string(fetcher, error) &&
		       (fetched->arg =
				add_load(fetcher, read, 0,
					 read->in_user_memory ? "ustring" : "string", error)) >= 0;
	}
	fetched->size = window_size(fetcher, read);
	if (!add_window(fetcher, read, fetched, error))
		return false;
	if (!fetched->is_certain)
		fetched->word_before = add_load(fetcher, read, -(int64_t)WORD, "u64", NULL);
	return true;
}

static bool accept_by_kernel(struct fetcher *fetcher, const struct read *read,
			     struct fetched *fetched, GError **error)
{
	g_autofree char *fetch = lower_fetch(&fetcher->reader.where, read->value, error);

	return fetch && count_string(fetcher, error) &&
	       (fetched->arg =
			formula_add_arg(&fetcher->leaves, fetch, read->kernel_type, error)) >= 0;
}

static void clear_fetched(void *data)
{
	struct fetched *fetched = data;

	g_clear_pointer(&fetched->formula, value_unref);
	g_clear_pointer(&fetched->count, value_unref);
}

static bool accept(struct reader *reader, const struct read *read, GError **error)
{
	struct fetcher *fetcher = (struct fetcher *)reader;
	struct fetched fetched = { .arg = -1, .word_before = -1 };
	bool is_taken;

	if (read->kind == READ_NUMBER)
		is_taken = (fetched.formula = formula_of(&fetcher->leaves, read->value, read->size,
							 read->is_signed, error));
	else if (read->kind == READ_BYTES)
		is_taken = accept_bytes(fetcher, read, &fetched, error);
	else if (read->kind == READ_STRING)
		is_taken = accept_string(fetcher, read, &fetched, error);
	else
		is_taken = accept_by_kernel(fetcher, read, &fetched, error);
	if (is_taken)
		g_array_append_val(fetcher->fetched, fetched);
	else
		clear_fetched(&fetched);
	return is_taken;
}

static bool has_any_bit(const uint8_t *bytes, size_t size)
{
	return size && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
}

/*
 * A word that lies across the end of a mapping may come as zeros, even its bytes before that end.
 * So of `size` bytes that stop within such a word, only those before it are sure.
 */
static size_t sure_size(struct bytes window, unsigned unit, uint64_t address, size_t size)
{
	size_t last = (size - 1) / unit * unit, in_page = (address + last) % PAGE;

	return size && in_page + unit > PAGE && in_page + size - last <= PAGE &&
			       !has_any_bit(window.data + last, window.size - last)
		       ? last
		       : size;
}

/* A NUL is the program's own, and not a failed read, if anything else of its page could be read. */
static bool is_true_nul(struct bytes window, uint64_t address, size_t nul, uint64_t word_before)
{
	size_t in_page = (address + nul) % PAGE;
	size_t start = nul - MIN(nul, in_page), end = MIN(window.size, nul + PAGE - in_page);

	return has_any_bit(window.data + start, end - start) ||
	       (word_before && in_page >= nul + WORD);
}

static struct reading find_string(const struct fetcher *fetcher, const struct fetched *fetched,
				  const struct record *record, struct bytes window,
				  uint64_t address)
{
	size_t length = strnlen((const char *)window.data, window.size);
	uint64_t before =
		fetched->word_before < 0
			? 0
			: layout_number(record, fetcher->form->args[fetched->word_before], WORD, 0);
	bool is_whole = length < window.size &&
			(fetched->is_certain ||
			 (sure_size(window, fetched->unit, address, length + 1) > length &&
			  is_true_nul(window, address, length, before)));

	return (struct reading){ .is_read = is_whole || length,
				 .is_cut = !is_whole,
				 .bytes = { window.data, length } };
}

static struct reading take_bytes(const struct fetcher *fetcher, const struct read *read,
				 const struct fetched *fetched, const struct record *record)
{
	struct layout_field field = fetcher->form->args[fetched->arg];
	uint64_t address = 0, count = read->size;

	if (fetched->count &&
	    !formula_evaluate(&fetcher->leaves, fetched->count, fetcher->form, record, &count))
		return (struct reading){ 0 };
	/* An empty string of Go or Rust points nowhere. */
	if (fetched->count && (int64_t)count <= 0)
		return (struct reading){ .is_read = true, .bytes = { record->data, 0 } };
	if ((fetched->formula && !formula_evaluate(&fetcher->leaves, fetched->formula,
						   fetcher->form, record, &address)) ||
	    field.offset + fetched->size > record->size)
		return (struct reading){ 0 };
	if (!fetched->size) {
		const char *text = layout_string(record, field);
		size_t length = text ? strlen(text) : 0;

		return (struct reading){ text, length >= READ_MAX_BYTES,
					 .bytes = { (const uint8_t *)text, length } };
	}

	struct bytes window = { record->data + field.offset, fetched->size };
	uint64_t most = window.size / MAX(read->element_size, 1);

	if (read->kind == READ_STRING)
		return find_string(fetcher, fetched, record, window, address);
	if (fetched->count)
		window.size = sure_size(window, fetched->unit, address,
					MIN(count, most) * read->element_size);
	return (struct reading){ .is_read = true,
				 .is_cut =
					 fetched->count && count > window.size / read->element_size,
				 .bytes = window };
}

static bool unpack(const struct reader *reader, const struct record *record,
		   struct reading *readings)
{
	const struct fetcher *fetcher = (const struct fetcher *)reader;

	for (guint i = 0; i < reader->reads->len; i++) {
		const struct read *read = read_at(reader, (int)i);
		const struct fetched *fetched = &g_array_index(fetcher->fetched, struct fetched, i);
		uint64_t number = 0;

		if (read->kind != READ_NUMBER) {
			readings[i] = take_bytes(fetcher, read, fetched, record);
			continue;
		}
		readings[i] = (struct reading){ .is_read = formula_evaluate(
							&fetcher->leaves, fetched->formula,
							fetcher->form, record, &number) };
		readings[i].number = read_extend(number, read->size, read->is_signed);
	}
	return true;
}

static void clear(struct reader *reader)
{
	struct fetcher *fetcher = (struct fetcher *)reader;

	formula_end(&fetcher->leaves);
	g_array_unref(fetcher->fetched);
}

struct reader *fetcher_new(const struct lowering *where, const struct plan_site *place,
			   unsigned tag, bool with_stacks)
{
	struct fetcher *fetcher = read_new_reader(sizeof(*fetcher), where, place);

	fetcher->reader.accept = accept;
	fetcher->reader.unpack = unpack;
	fetcher->reader.clear = clear;
	fetcher->fetched = g_array_new(FALSE, FALSE, sizeof(struct fetched));
	g_array_set_clear_func(fetcher->fetched, clear_fetched);
	fetcher->with_stacks = with_stacks;
	formula_begin(&fetcher->leaves, &fetcher->reader, shared_event_definition(place, tag));
	/* The kernel's own table of names keeps only the latest, of a few tasks. */
	formula_add_arg(&fetcher->leaves, "$comm", "string", NULL);
	return &fetcher->reader;
}

struct record_form *fetcher_form(const struct layout *layout, const struct event_def *def)
{
	struct record_form *form = g_malloc(sizeof(*form) + def->args->len * sizeof(form->args[0]));

	form->address = layout_find(layout, def->is_return ? "__probe_func" : "__probe_ip");
	for (guint i = 0; i < def->args->len; i++)
		form->args[i] =
			layout_find(layout, ((const struct event_arg *)def->args->pdata[i])->name);
	return form;
}
