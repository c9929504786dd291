#include "probe/capture/existing.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "probe/base/report.h"
#include "probe/plan/regs.h"

#include <inttypes.h>
#include <string.h>

static struct value *value_of(struct layout_field field)
{
	struct value *place = value_kernel_name(field.name);

	if (field.is_text)
		return value_typed(place, type_intern((struct type){ .kind = TYPE_STRING }));
	if (!layout_stride(field))
		return value_typed(place, field.is_pointer
						  ? type_intern((struct type){ .kind = TYPE_POINTER,
									       .size = field.size })
						  : type_integer(field.size, field.is_signed));

	struct type *element = type_integer(layout_stride(field), field.is_signed);
	g_autofree char *count = g_strdup_printf("%c%s", READ_COUNT_MARK, field.name);

	return value_typed(value_slice(place, value_kernel_name(count)),
			   type_array_of(element, 0, DISPLAY_NATURAL));
}

static void add_enumerator(const char *name, uint64_t number, void *type)
{
	struct type *own = type;
	struct enumerator named = { name, read_extend(number, own->size, own->is_signed) };

	own->enumerators = own->enumerators ?: g_array_new(false, false, sizeof(named));
	g_array_append_val(own->enumerators, named);
}

/* It stays an integer, but a condition can compare it with the names that the event prints. */
static struct value *with_names(struct existing *event, const struct printfmt *format,
				struct value *number)
{
	if (!format || number->type->kind != TYPE_INTEGER)
		return number;

	struct type *type = type_new(event->types, TYPE_INTEGER, number->type->size);

	type->is_signed = number->type->is_signed;
	printfmt_each_symbol(format, add_enumerator, type);
	return value_typed(number, type);
}

static void free_format(void *format)
{
	if (format)
		printfmt_free(format);
}

static void add_fields(struct existing *event, bool is_pretty)
{
	g_autoptr(GArray) all = layout_fields(event->layout);

	for (guint i = 0; i < all->len; i++) {
		struct layout_field each = g_array_index(all, struct layout_field, i);

		/* The kernel's own bookkeeping: `__probe_ip`, `__syscall_nr`. */
		if (g_str_has_prefix(each.name, "__"))
			continue;

		struct printfmt *format =
			event->is_tracepoint ? printfmt_new(event->layout, each) : NULL;
		g_autoptr(value) value = with_names(event, format, value_of(each));
		GPtrArray *const lists[] = { event->recorded, event->fields };

		for (size_t j = 0; j < G_N_ELEMENTS(lists); j++) {
			struct field *field = field_new(each.name, value_ref(value));

			field->is_pretty = is_pretty;
			g_ptr_array_add(lists[j], field);
		}
		g_ptr_array_add(event->formats, format);
	}
}

static struct existing *new_event(const char *group, const char *name)
{
	static struct binary kernel = { .kind = BINARY_KERNEL };
	struct existing event = { g_strdup(group),
				  g_strdup(name),
				  .site = { &kernel, .role = SITE_OFFSET },
				  .recorded = field_array(),
				  .formats = g_ptr_array_new_with_free_func(free_format),
				  .types = type_array(),
				  .fields = field_array() };

	kernel.machine = regs_kernel_machine();
	return g_memdup2(&event, sizeof(event));
}

struct existing *existing_open(const char *group, const char *name, const struct plan_event *probe,
			       bool is_tracepoint, bool is_pretty, GError **error)
{
	struct layout *layout = layout_read(group, name, error);

	if (!layout)
		return NULL;

	struct existing *event = new_event(group, name);

	if (probe) {
		event->exactness = probe->exactness;
		event->is_uprobe = probe->binary.kind == TARGET_USER;
	}
	event->layout = layout;
	event->is_tracepoint = is_tracepoint;
	add_fields(event, is_pretty);
	return event;
}

struct existing *existing_timer(uint64_t period)
{
	struct existing *event = new_event("perf", "cpu_clock");

	event->is_tracepoint = true;
	event->period = period;
	return event;
}

static bool check_watchable(const struct field *field, GError **error)
{
	const struct value *variable = field->value;
	uint64_t size = variable->type->size;

	if (variable->kind == VALUE_BITS)
		return fail(error, "cannot watch '%s': it shares its bytes with other bit-fields",
			    field->text);
	if (variable->kind != VALUE_LOAD)
		return fail(error, "cannot watch '%s': it is no variable in memory", field->text);
	return (size && size <= sizeof(uint64_t) && !(size & (size - 1))) ||
	       fail(error,
		    "cannot watch '%s': it has %" PRIu64
		    " bytes, and the processor watches 1, 2, 4 or 8\n"
		    "name a member or an element",
		    field->text, size);
}

static void add_watch_field(struct existing *event, const char *name, enum value_context context)
{
	const struct field *own = event->watched->field;
	struct field *field =
		field_new(name, value_typed(value_context(context), own->value->type));

	field->type = g_strdup(own->type);
	field->is_pretty = own->is_pretty;
	g_ptr_array_add(event->fields, field);
}

struct existing *existing_watchpoint(struct global *watched, GError **error)
{
	struct existing *event = new_event("perf", watched->given_name ?: "watch");

	event->is_tracepoint = event->exactness.is_known = true;
	/* aarch64 lets a program's watchpoint trap only while the program's own code runs. */
	if (watched->site.binary->kind == BINARY_USER &&
	    watched->site.binary->machine->watches_before_write)
		event->exactness = (struct exactness){
			true, "on this processor the writes of system calls are not seen"
		};
	event->watched = watched;
	event->site = watched->site;
	if (!check_watchable(watched->field, error)) {
		existing_free(event);
		return NULL;
	}
	add_watch_field(event, "old", CONTEXT_WATCH_OLD);
	add_watch_field(event, "new", CONTEXT_WATCH_NEW);
	return event;
}

bool existing_take_arguments(struct existing *event, const struct spec *spec,
			     const struct query *query, GError **error)
{
	g_autoptr(GHashTable) none = naming_set();
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct surroundings surroundings = { event->recorded, .all_names = none };
	struct typing_place place = { &event->site, NULL, &surroundings,
				      warnings,	    true, .is_pretty = query->is_pretty };

	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];

		if (argument->kind != ARGUMENT_VALUE)
			return fail(error,
				    "%s:%s has no %s\nwithout arguments it shows all its fields",
				    event->group, event->name, argument->expression->source);
	}

	g_autoptr(GPtrArray) fields = arguments_at(spec, &place, error);

	for (guint i = 0; fields && i < fields->len; i++)
		if (((const struct field *)fields->pdata[i])->problem)
			return fail(error, "%s:%s: %s", event->group, event->name,
				    ((const struct field *)fields->pdata[i])->problem);
	if (!fields)
		return false;
	report_warnings(warnings);
	g_ptr_array_unref(event->fields);
	event->fields = g_steal_pointer(&fields);
	return true;
}

void existing_free(struct existing *event)
{
	g_clear_pointer(&event->layout, layout_free);
	g_clear_pointer(&event->watched, globals_free);
	g_ptr_array_unref(event->recorded);
	g_ptr_array_unref(event->fields);
	g_ptr_array_unref(event->formats);
	g_ptr_array_unref(event->types);
	g_free(event->group);
	g_free(event->name);
	g_free(event);
}

const struct printfmt *existing_format_of(const struct existing *event, const struct field *field)
{
	for (guint i = 0; field->is_pretty && !field->type && i < event->recorded->len; i++) {
		const struct value *own = ((const struct field *)event->recorded->pdata[i])->value;

		if (own->type == field->value->type && value_equal(own, field->value))
			return event->formats->pdata[i];
	}
	return NULL;
}

bool existing_is_system_call(const struct existing *event)
{
	return g_str_equal(event->group, "syscalls");
}

struct existing_reader {
	struct reader reader;
	GHashTable *places; /* the struct layout_field of each VALUE_KERNEL_NAME, by its node */
};

static struct layout_field place_of(const struct reader *reader, const struct value *name)
{
	return *(const struct layout_field *)g_hash_table_lookup(
		((const struct existing_reader *)reader)->places, name);
}

const char *existing_field_of(const struct reader *reader, const struct read *read)
{
	if (read->value->kind != VALUE_KERNEL_NAME)
		return NULL;

	struct layout_field field = place_of(reader, read->value);

	return field.size == read->size && field.is_signed == read->is_signed ? read->value->reason
									      : NULL;
}

static bool find_place(const struct value *node, const void *reader)
{
	const struct existing_reader *own = reader;

	if (node->kind == VALUE_KERNEL_NAME) {
		struct layout_field field = read_field(reader, node);

		g_hash_table_insert(own->places, value_ref(node), g_memdup2(&field, sizeof(field)));
	}
	return false;
}

static bool is_whole_field(const struct reader *reader, const struct read *read)
{
	if (read->value->kind != VALUE_KERNEL_NAME)
		return false;

	struct layout_field field = place_of(reader, read->value);

	if (read->kind == READ_STRING)
		return field.is_text;
	return read->count && read->count->kind == VALUE_KERNEL_NAME &&
	       g_str_equal(read->value->reason, read->count->reason + 1);
}

static bool is_not_recorded(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_LOAD ||
	       (node->kind == VALUE_CONTEXT &&
		read_context(&(struct record){ 0 }, node, &(uint64_t){ 0 }) != OUTCOME_KNOWN);
}

static bool accept(struct reader *reader, const struct read *read, GError **error)
{
	value_any(read->value, find_place, reader);
	if (read->kind == READ_NUMBER ? !value_any(read->value, is_not_recorded, NULL)
				      : read_is_comm(read) || is_whole_field(reader, read))
		return true;
	return fail_as(
		FAILURE_UNSUPPORTED, error,
		"is not among what the kernel records for this event, and only BPF reads more, at a tracepoint");
}

struct recorded {
	const struct reader *reader;
	const struct record *record;
};

static enum outcome evaluate_leaf(const struct value *leaf, const void *context, uint64_t *number)
{
	const struct recorded *hit = context;

	if (leaf->kind == VALUE_CONTEXT)
		return read_context(hit->record, leaf, number);

	struct layout_field field = place_of(hit->reader, leaf);
	size_t size;

	if (!layout_bytes(hit->record, field, &size))
		return OUTCOME_FAILED;
	if (*leaf->reason == READ_COUNT_MARK)
		*number = size / MAX(layout_stride(field), 1);
	else
		*number = layout_number(hit->record, field, field.size, 0);
	return OUTCOME_KNOWN;
}

static struct reading take_bytes(const struct reader *reader, const struct read *read,
				 const struct record *record)
{
	struct bytes bytes = { (const uint8_t *)record->comm,
			       record->comm ? strlen(record->comm) : 0 };

	if (read_is_comm(read))
		return (struct reading){ record->comm, .bytes = bytes };

	struct layout_field field = place_of(reader, read->value);

	bytes.data = layout_bytes(record, field, &bytes.size);
	/* A string that the kernel could not read has not even its NUL. */
	if (!bytes.data || (!bytes.size && field.is_text))
		return (struct reading){ 0 };
	if (read->kind == READ_STRING)
		bytes.size = strnlen((const char *)bytes.data, bytes.size);
	return (struct reading){ true, .bytes = bytes };
}

static bool unpack(const struct reader *reader, const struct record *record,
		   struct reading *readings)
{
	for (int i = 0; i < (int)reader->reads->len; i++) {
		const struct read *read = read_at(reader, i);
		uint64_t number = 0;

		if (read->kind != READ_NUMBER) {
			readings[i] = take_bytes(reader, read, record);
			continue;
		}
		readings[i] = (struct reading){
			.is_read = evaluate_tree(read->value, evaluate_leaf,
						 &(struct recorded){ reader, record },
						 &number) == OUTCOME_KNOWN
		};
		readings[i].number = read_extend(number, read->size, read->is_signed);
	}
	return true;
}

static void clear(struct reader *reader)
{
	g_hash_table_unref(((struct existing_reader *)reader)->places);
}

struct reader *existing_reader(const struct existing *event)
{
	struct existing_reader *own = read_new_reader(
		sizeof(*own), &(struct lowering){ .binary = event->site.binary }, NULL);

	own->reader.accept = accept;
	own->reader.unpack = unpack;
	own->reader.clear = clear;
	own->reader.layout = event->layout;
	own->places = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)value_unref, g_free);
	return &own->reader;
}
