/*
 * An interface is two words: the descriptor of a type, or an itab that points to one, and a pointer
 * to the value. Descriptors are constants of the binary, so a hit needs only to say which it is.
 */
#include "dwarf/lang/go_interface.h"

#include "dwarf/lang/nested.h"

#include <inttypes.h>
#include <string.h>

/* What the Error method of a type returns. In braces are its fields; `{}` is the errno itself. */
static const struct {
	const char *type, *format;
	bool is_cause; /* also looked for in a field of another error */
} messages[] = {
	{ "*errors.errorString", "{s}", true },
	{ "syscall.Errno", "{}", true },
	{ "context.deadlineExceededError", "context deadline exceeded", true },
	{ "*internal/poll.DeadlineExceededError", "i/o timeout", true },
	{ "*fmt.wrapError", "{msg}", false },
	{ "*fmt.wrapErrors", "{msg}", false },
	{ "*io/fs.PathError", "{Op} {Path}: {Err}", false },
	{ "*os.LinkError", "{Op} {Old} {New}: {Err}", false },
	{ "*os.SyscallError", "{Syscall}: {Err}", false },
};

/* All are typed. */
struct interface {
	struct value *first_word, *data;
	struct value *descriptor; /* its address in the file */
	struct type *descriptor_type;
};

static void clear_interface(struct interface *interface)
{
	g_clear_pointer(&interface->first_word, value_unref);
	g_clear_pointer(&interface->data, value_unref);
	g_clear_pointer(&interface->descriptor, value_unref);
}

typedef struct interface interface;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(interface, clear_interface)

static bool read_interface(const struct machine *machine, const struct value *object,
			   struct interface *interface)
{
	bool has_methods = g_strcmp0(object->type->tag, "runtime.iface") == 0;

	if (!has_methods && g_strcmp0(object->type->tag, "runtime.eface") != 0)
		return false;
	interface->first_word = nested_pointer(machine, object, "tab _type");
	interface->data = nested_pointer(machine, object, "data");
	if (!interface->first_word || !interface->data)
		return false;

	g_autoptr(value) itab =
		has_methods ? access_element(machine, interface->first_word, 0) : NULL;
	g_autoptr(value) loaded = has_methods ? nested_pointer(machine, itab, "_type Type")
					      : value_ref(interface->first_word);

	if (!loaded || !type_target(loaded->type)->details)
		return false;
	interface->descriptor_type = type_target(loaded->type);
	interface->descriptor =
		value_typed(value_operate(OP_SUBTRACT, value_ref(loaded), value_address(0)),
			    type_integer(machine->word_size, false));
	return true;
}

/* Go's table is the C library's, with the first letter of an ordinary word in lower case. */
static char *describe_errno(struct type *context G_GNUC_UNUSED, uint64_t number)
{
	char *text = number && number <= INT_MAX ? g_strdup(strerrordesc_np((int)number)) : NULL;

	if (text && g_ascii_islower(text[1]))
		text[0] = g_ascii_tolower(text[0]);
	return text ?: g_strdup_printf("errno %" PRIu64, number);
}

static struct pretty *name_of(struct value *number, struct type *context,
			      char *(*describe)(struct type *, uint64_t))
{
	struct pretty *name = pretty_new(PRETTY_NAME, NULL);

	name->value = number;
	name->context = context;
	name->describe = describe;
	return name;
}

static struct pretty *message_of(const struct machine *machine, const struct interface *error,
				 bool is_cause);

/* NULL if the field is not what the format takes it for. */
static struct pretty *field_text(const struct machine *machine, const struct value *error,
				 const char *name)
{
	g_autoptr(value) field = *name ? nested_member(machine, error, name) : value_ref(error);
	g_auto(interface) cause = { 0 };

	if (!field)
		return NULL;
	if (field->type->kind == TYPE_INTEGER)
		return name_of(value_ref(field), NULL, describe_errno);
	if (g_strcmp0(field->type->name, "string") == 0)
		return pretty_value(value_ref(field));
	return g_str_equal(name, "Err") && read_interface(machine, field, &cause)
		       ? message_of(machine, &cause, true)
		       : NULL;
}

static struct pretty *formatted(const struct machine *machine, const struct value *error,
				const char *format)
{
	g_autoptr(pretty) text = pretty_new(PRETTY_TEXT, NULL);
	g_auto(GStrv) pieces = g_strsplit_set(format, "{}", -1);

	for (unsigned i = 0; pieces[i]; i++) {
		bool is_field = i % 2;

		if (!is_field && !*pieces[i])
			continue;

		struct pretty *part = is_field ? field_text(machine, error, pieces[i])
					       : pretty_new(PRETTY_TEXT, NULL);

		if (!part)
			return NULL;
		if (!is_field)
			part->title = g_intern_string(pieces[i]);
		pretty_add(text, NULL, part);
	}
	return g_steal_pointer(&text);
}

static struct pretty *message_of(const struct machine *machine, const struct interface *error,
				 bool is_cause)
{
	struct pretty *choice = pretty_choice(value_ref(error->descriptor));
	struct type *context = error->descriptor_type;

	for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
		uint64_t address;
		struct type *type = is_cause && !messages[i].is_cause
					    ? NULL
					    : context->details->find_descriptor(
						      context, messages[i].type, &address);

		if (!type)
			continue;
		/* A pointer is itself the second word. Any other value is behind that. */
		type = type->kind == TYPE_POINTER ? type_target(type) : type;

		g_autoptr(value) object =
			value_typed(value_load(value_ref(error->data), type->size), type);
		struct pretty *text = formatted(machine, object, messages[i].format);

		if (text)
			pretty_add_case(choice, address, text);
	}
	pretty_add_case(
		choice, 0,
		pretty_value(value_typed(value_unavailable("is made by the program's own code"),
					 type_integer(1, false))))
		->is_default = true;
	return choice;
}

struct pretty *go_interface_prettify(const struct machine *machine, const struct value *object)
{
	static const struct notation conversion = { "(", ", ", ")", .first_is_title = true };
	g_auto(interface) interface = { 0 };

	if (!read_interface(machine, object, &interface))
		return NULL;

	struct pretty *choice = pretty_choice(value_ref(interface.first_word));
	struct pretty *held = pretty_new(PRETTY_RECORD, &conversion);

	pretty_add(held, "type",
		   name_of(value_ref(interface.descriptor), interface.descriptor_type,
			   interface.descriptor_type->details->descriptor_name));
	pretty_add(held, "data", pretty_value(value_ref(interface.data)));
	if (g_strcmp0(object->type->name, "error") == 0)
		pretty_add(held, "message", message_of(machine, &interface, false))->is_optional =
			true;
	pretty_add_case(choice, 0, pretty_word("nil"));
	pretty_add_case(choice, 0, held)->is_default = true;
	return choice;
}
