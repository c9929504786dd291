/* This follows the grammar in the kernel's Documentation/trace/{k,u,f}probetrace*.rst. */
#include "tracefs/fetch.h"

#include "tracefs/features.h"
#include "tracefs/refusal.h"
#include "tracefs/token.h"

#include <errno.h>
#include <string.h>

#define MAX_STACK_SLOT 2048

#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* What the last step of a fetch gives, which decides the types that it can have. */
enum source {
	SOURCE_REGISTER,
	SOURCE_STACK_POINTER,
	SOURCE_CONSTANT,
	SOURCE_TEXT,
	SOURCE_MEMORY,
	SOURCE_USER_MEMORY,
	SOURCE_NAMED, /* a variable that the kernel looks up in its BTF */
};

struct parser {
	const struct event_def *def;
	const char *at;
	unsigned steps, loads;
	enum source source;
	bool needs[FEATURE_COUNT];
	struct fetch fetch;
};

static bool skip(const char **text, const char *prefix)
{
	if (!g_str_has_prefix(*text, prefix))
		return false;
	*text += strlen(prefix);
	return true;
}

static bool skip_span(const char **text, const char *allowed)
{
	size_t length = strspn(*text, allowed);

	*text += length;
	return length > 0;
}

/* `number` gets the sign, in two's complement. */
static bool read_magnitude(const char **text, bool negative, uint64_t *number)
{
	if (!token_read_number(text, number) || *number > (uint64_t)INT64_MAX + negative)
		return false;
	*number = negative ? -*number : *number;
	return true;
}

static bool read_signed(const char **text, uint64_t *number)
{
	bool negative = **text == '-';

	return (skip(text, "-") || skip(text, "+")) && read_magnitude(text, negative, number);
}

static bool read_decimal(const char **text, uint64_t *number)
{
	const char *start = *text;

	*number = g_ascii_strtoull(start, NULL, 10);
	return skip_span(text, G_CSET_DIGITS);
}

static bool read_width(const char **text, unsigned *size)
{
	static const char *const widths[] = { "8", "16", "32", "64" };

	for (size_t i = 0; i < G_N_ELEMENTS(widths); i++)
		if (skip(text, widths[i])) {
			*size = 1U << i;
			return true;
		}
	return false;
}

static bool read_bitfield(const char **text, struct fetch_type *type)
{
	uint64_t width = 0, shift = 0;

	type->class = FETCH_BITFIELD;
	bool is_good = token_read_number(text, &width) && skip(text, "@") &&
		       token_read_number(text, &shift) && skip(text, "/") &&
		       read_width(text, &type->size) && width && width <= 8ULL * type->size &&
		       shift <= 8ULL * type->size - width;

	type->bit_width = width;
	type->bit_shift = shift;
	return is_good;
}

static bool read_element_type(const char **text, struct fetch_type *type)
{
	static const struct {
		const char *name;
		struct fetch_type type;
	} named[] = {
		{ "string", { .class = FETCH_STRING, .size = 4 } },
		{ "ustring", { .class = FETCH_STRING, .size = 4, .is_user = true } },
		{ "symstr", { .class = FETCH_SYMBOL_NAME, .size = 4, .kernel_only = true } },
		{ "symbol", { .size = 8, .is_hex = true, .kernel_only = true } },
		{ "char", { .size = 1, .is_char = true } },
		{ "%pd", { .class = FETCH_FILE_NAME, .size = 4, .kernel_only = true } },
		{ "%pD", { .class = FETCH_FILE_NAME, .size = 4, .kernel_only = true } },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
		if (skip(text, named[i].name)) {
			*type = named[i].type;
			return true;
		}
	*type = (struct fetch_type){ .is_signed = **text == 's', .is_hex = **text == 'x' };
	if (skip(text, "b"))
		return read_bitfield(text, type);
	return (skip(text, "u") || skip(text, "s") || skip(text, "x")) &&
	       read_width(text, &type->size);
}

bool fetch_parse_type(const char *text, struct fetch_type *type, GError **error)
{
	const char *at = text ?: "x64";
	bool known = read_element_type(&at, type);
	uint64_t count;

	if (!known && type->class == FETCH_BITFIELD)
		return refuse(error,
			      "'%s' is not a bit-field\n"
			      "write bWIDTH@SHIFT/BITS, within 8, 16, 32 or 64 BITS",
			      text);
	if (!known || (*at && *at != '['))
		return refuse(error,
			      "'%s' is not a type\n"
			      "the types are u8 to u64, s8 to s64, x8 to x64, char, string, "
			      "ustring, symbol, symstr and bWIDTH@SHIFT/BITS",
			      text);
	if (!skip(&at, "["))
		return true;
	if (!token_read_number(&at, &count) || strcmp(at, "]") != 0 || !count ||
	    count > DEFINITION_MAX_ARRAY)
		return refuse(error, "the array length in '%s' must be from 1 to %d", text,
			      DEFINITION_MAX_ARRAY);
	type->count = count;
	return true;
}

bool fetch_type_of(const struct event_arg *arg, struct fetch_type *type, GError **error)
{
	bool is_text = strcmp(arg->fetch, "$comm") == 0 || strcmp(arg->fetch, "$COMM") == 0 ||
		       g_str_has_prefix(arg->fetch, "\\\"");

	return fetch_parse_type(arg->type ?: (is_text ? "string" : NULL), type, error);
}

static bool step(struct parser *parser, enum source source)
{
	parser->steps++;
	parser->source = source;
	return true;
}

static void note_source(struct parser *parser, enum fetch_source source, const char *start)
{
	struct fetch *fetch = &parser->fetch;

	fetch->source = source;
	g_strlcpy(fetch->text, start, MIN((size_t)(parser->at - start) + 1, sizeof(fetch->text)));
}

static bool note_load(struct parser *parser, uint64_t offset, bool from_user, GError **error)
{
	struct fetch *fetch = &parser->fetch;

	if (fetch->load_count == FETCH_MAX_STEPS)
		return refuse(error, "it takes more than the kernel's %d steps", FETCH_MAX_STEPS);
	fetch->loads[fetch->load_count].offset = (int64_t)offset;
	fetch->loads[fetch->load_count++].from_user = from_user;
	return step(parser, from_user ? SOURCE_USER_MEMORY : SOURCE_MEMORY);
}

static bool in_kernel(const struct parser *parser)
{
	return parser->def->kind != EVENT_UPROBE;
}

static bool parse_stack(struct parser *parser, GError **error)
{
	bool is_slot = read_decimal(&parser->at, &parser->fetch.number);

	parser->fetch.source = is_slot ? FETCH_FROM_STACK_SLOT : FETCH_FROM_STACK;
	if (!is_slot)
		return step(parser, SOURCE_STACK_POINTER);
	if (parser->fetch.number > (in_kernel(parser) ? MAX_STACK_SLOT : UINT32_MAX))
		return refuse(error, "the stack has no such slot");
	return step(parser, SOURCE_REGISTER);
}

static bool parse_variable(struct parser *parser, GError **error)
{
	const char *start = parser->at - 1;
	uint64_t number;

	if (skip(&parser->at, "retval")) {
		parser->fetch.source = FETCH_FROM_RESULT;
		if (!parser->def->is_return)
			return refuse(error, "$retval exists only in a %%return probe");
		return step(parser, SOURCE_REGISTER);
	}
	if (skip(&parser->at, "comm") || skip(&parser->at, "COMM")) {
		parser->fetch.source = FETCH_FROM_COMM;
		return step(parser, SOURCE_TEXT);
	}
	if (skip(&parser->at, "stack"))
		return parse_stack(parser, error);
	if (!skip(&parser->at, "arg") || !read_decimal(&parser->at, &number))
		return refuse(error, "the kernel knows $retval, $comm, $stack, $stackN and $argN");
	if (!in_kernel(parser))
		return refuse(error, "$argN exists only in kernel probes\n"
				     "name the parameter, or its register");
	if (!number || number > MAX_STACK_SLOT)
		return refuse(error, "arguments count from $arg1 to $arg%d", MAX_STACK_SLOT);
	parser->needs[FEATURE_NUMBERED_ARGS] = true;
	parser->fetch.number = number;
	note_source(parser, FETCH_FROM_ARGUMENT, start);
	return step(parser, SOURCE_REGISTER);
}

static bool parse_register(struct parser *parser, GError **error)
{
	const char *start = parser->at - 1;

	if (parser->def->kind == EVENT_FPROBE)
		return refuse(error, "an fprobe cannot read registers");
	if (!skip_span(&parser->at, IDENTIFIER))
		return refuse(error, "a register's name must follow the '%%'");
	note_source(parser, FETCH_FROM_REGISTER, start);
	return step(parser, SOURCE_REGISTER);
}

static bool parse_symbol(struct parser *parser, GError **error)
{
	const char *start = parser->at;

	if (!in_kernel(parser))
		return refuse(error, "@SYMBOL exists only in kernel probes\n"
				     "name the variable without the '@'");
	if (!skip_span(&parser->at, IDENTIFIER ".$"))
		return refuse(error, "a symbol or an address must follow the '@'");
	note_source(parser, FETCH_FROM_SYMBOL, start);
	if ((*parser->at == '+' || *parser->at == '-') &&
	    !read_signed(&parser->at, &parser->fetch.number))
		return refuse(error, "the offset from the symbol is not a number");
	return step(parser, SOURCE_CONSTANT);
}

static bool parse_absolute(struct parser *parser, GError **error)
{
	if (g_ascii_isdigit(*parser->at)) {
		parser->fetch.source = FETCH_FROM_CONSTANT;
		if (!token_read_number(&parser->at, &parser->fetch.number))
			return refuse(error, "the address is not a number");
	} else if (*parser->at == '+') {
		parser->fetch.source = FETCH_FROM_FILE_OFFSET;
		if (in_kernel(parser))
			return refuse(error, "@+OFFSET exists only in probes on programs");
		if (!read_signed(&parser->at, &parser->fetch.number))
			return refuse(error, "the file offset is not a number");
	} else if (!parse_symbol(parser, error)) {
		return false;
	}
	return step(parser, SOURCE_CONSTANT) && note_load(parser, 0, false, error);
}

static bool parse_constant(struct parser *parser, GError **error)
{
	parser->needs[FEATURE_CONSTANTS] = true;
	parser->fetch.source = *parser->at == '"' ? FETCH_FROM_TEXT : FETCH_FROM_CONSTANT;
	if (skip(&parser->at, "\"")) {
		/* The kernel cuts an argument at these before it looks at the quotes. */
		parser->at += strcspn(parser->at, "\":=");
		if (!skip(&parser->at, "\""))
			return refuse(error,
				      "a constant string ends in '\"', and holds no ':' or '='");
		return step(parser, SOURCE_TEXT);
	}
	if (g_ascii_isdigit(*parser->at) ? !token_read_number(&parser->at, &parser->fetch.number)
					 : !read_signed(&parser->at, &parser->fetch.number))
		return refuse(error, "a number of at most 64 bits must follow the '\\'");
	return step(parser, SOURCE_CONSTANT);
}

static bool parse_named(struct parser *parser, GError **error)
{
	const char *start = parser->at;

	if (!in_kernel(parser) || g_ascii_isdigit(*parser->at))
		return refuse(error, "it is not a register, a constant or a load");
	do {
		if (!skip_span(&parser->at, IDENTIFIER))
			return refuse(error, "it is not a register, a constant or a load");
	} while (skip(&parser->at, "->") || skip(&parser->at, "."));
	parser->needs[FEATURE_NAMED_ARGS] = true;
	note_source(parser, FETCH_FROM_NAME, start);
	return step(parser, SOURCE_NAMED);
}

static bool parse_fetch(struct parser *parser, GError **error);

static bool parse_load(struct parser *parser, bool negative, GError **error)
{
	bool from_user = skip(&parser->at, "u");
	uint64_t offset;

	if (!read_magnitude(&parser->at, negative, &offset) || !skip(&parser->at, "("))
		return refuse(error, "a load is written +OFFSET(ADDRESS)");
	if (!parse_fetch(parser, error))
		return false;
	if (parser->source == SOURCE_TEXT)
		return refuse(error, "a text is not an address to load from");
	if (!skip(&parser->at, ")"))
		return refuse(error, "a ')' is missing");
	parser->loads++;
	parser->needs[FEATURE_USER_MEMORY] |= from_user;
	return note_load(parser, offset, from_user, error);
}

static bool parse_fetch(struct parser *parser, GError **error)
{
	if (skip(&parser->at, "$"))
		return parse_variable(parser, error);
	if (skip(&parser->at, "%"))
		return parse_register(parser, error);
	if (skip(&parser->at, "@"))
		return parse_absolute(parser, error);
	if (skip(&parser->at, "\\"))
		return parse_constant(parser, error);
	if (skip(&parser->at, "+"))
		return parse_load(parser, false, error);
	if (skip(&parser->at, "-"))
		return parse_load(parser, true, error);
	return parse_named(parser, error);
}

bool fetch_parse(const struct event_def *def, const char *text, struct fetch *fetch, GError **error)
{
	struct parser parser = { .def = def, .at = text };
	bool is_good = parse_fetch(&parser, error);

	*fetch = parser.fetch;
	return is_good;
}

static bool is_memory(enum source source)
{
	return source == SOURCE_MEMORY || source == SOURCE_USER_MEMORY;
}

static bool check_pairing(enum source source, const struct fetch_type *type, GError **error)
{
	if (source == SOURCE_NAMED)
		return true;
	if (type->count && (type->class == FETCH_SYMBOL_NAME || type->class == FETCH_FILE_NAME))
		return refuse(error, "there are no arrays of this type");
	if (type->count && !is_memory(source))
		return refuse(error, "an array must be in memory\nwrite +0(ADDRESS)");
	if (type->count && source == SOURCE_USER_MEMORY && type->class != FETCH_STRING)
		return refuse(error, "the kernel cannot fetch an array of numbers through +u");
	if (type->class == FETCH_STRING && !is_memory(source) && source != SOURCE_CONSTANT &&
	    source != SOURCE_TEXT)
		return refuse(error, "a string must be in memory\nwrite +0(ADDRESS):string");
	if (type->class == FETCH_SYMBOL_NAME && source != SOURCE_REGISTER &&
	    source != SOURCE_MEMORY)
		return refuse(error, "symstr needs a register or a load from the kernel's memory");
	return true;
}

/* The step that stores the value takes the place of a last load, where it can. */
static unsigned count_steps(const struct parser *parser, const struct fetch_type *type)
{
	bool stores_apart = !is_memory(parser->source) || type->class == FETCH_SYMBOL_NAME ||
			    (type->class == FETCH_STRING && type->count);

	return parser->steps + stores_apart + (type->class == FETCH_BITFIELD) + (type->count > 0);
}

bool fetch_check(const struct event_def *def, const struct event_arg *arg, GError **error)
{
	struct parser parser = { .def = def, .at = arg->fetch };
	struct fetch_type type;

	if (!parse_fetch(&parser, error))
		return false;
	if (*parser.at)
		return refuse(error, "'%s' is left over at its end", parser.at);
	if (!fetch_type_of(arg, &type, error))
		return false;
	if (type.kernel_only && !in_kernel(&parser))
		return refuse(error, "the type '%s' exists only in kernel probes", arg->type);
	if (parser.source == SOURCE_TEXT && arg->type && strcmp(arg->type, "string") != 0)
		return refuse(error, "a text can only have the type 'string'");
	if (!check_pairing(parser.source, &type, error))
		return false;
	if (count_steps(&parser, &type) > FETCH_MAX_STEPS)
		return refuse(error, "it takes more than the kernel's %d steps", FETCH_MAX_STEPS);
	return true;
}

bool fetch_check_running(const struct event_def *def, const struct event_arg *arg, GError **error)
{
	struct parser parser = { .def = def, .at = arg->fetch };
	struct fetch_type type;

	if (!parse_fetch(&parser, error) || !fetch_type_of(arg, &type, error))
		return false;
	if (parser.loads > FEATURES_FEW_LOADS && features_has_quirk(QUIRK_FEW_LOADS))
		return refuse(
			error,
			"it is a chain of %u loads, and this kernel allows only %d nested loads",
			parser.loads, FEATURES_FEW_LOADS);
	if (parser.fetch.source == FETCH_FROM_FILE_OFFSET &&
	    features_has_quirk(QUIRK_FILE_OFFSET_TWICE))
		return refuse(error,
			      "a kernel of this version may add the offset of @+OFFSET twice, "
			      "and record a false value\nname the variable instead");
	parser.needs[FEATURE_USER_MEMORY] |= type.is_user;
	parser.needs[FEATURE_CHAR] = type.is_char;
	parser.needs[FEATURE_SYMBOL_NAMES] = type.class == FETCH_SYMBOL_NAME;
	parser.needs[FEATURE_FILE_NAMES] = type.class == FETCH_FILE_NAME;
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++)
		if (parser.needs[feature] && !features_require(feature, error))
			return false;
	return true;
}
