#include "tracefs/printfmt.h"

#include "tracefs/kallsyms.h"

#include <event-parse.h>
#include <string.h>

#define STRING "\"(?:[^\"\\\\]|\\\\.)*\""
/* The text before it, its stars, which each take an argument, and itself. */
#define CONVERSION "((?:[^%]|%%)*)(%[-+ #0-9.*]*[hlLzt]*(?:p[A-Za-z0-9]*|[a-zA-Z]))"
/* The kernel's own, for symbols and addresses. See its printk-formats.rst. */
#define OF_NUMBER "^%p[SsFf]$"
#define OF_BYTES "^%p(I4|I6c?|M)$"
/* libtraceevent takes a name that it does not know for 0, and dies of a division by that. */
#define KNOWN_WORDS                                                                                \
	"\\b(__print_(symbolic|flags)|unsigned|signed|char|short|int|long|void|[us]\\d+|\\w+_t|\\d\\w*)\\b"
#define UNKNOWN "[A-Za-z_/%]"

struct printfmt {
	struct tep_handle *parser;
	struct tep_event *event;
	struct layout_field field;
};

/* At the commas that are in no string and no bracket. */
static GPtrArray *split_arguments(const char *text)
{
	GPtrArray *arguments = g_ptr_array_new_with_free_func(g_free);
	const char *start = text;
	bool is_quoted = false;

	for (int depth = 0;; text++) {
		if (!*text || (*text == ',' && !is_quoted && !depth)) {
			g_ptr_array_add(arguments, g_strstrip(g_strndup(start, text - start)));
			start = text + 1;
		}
		if (!*text)
			return arguments;
		if (*text == '\\' && text[1])
			text++;
		else if (*text == '"')
			is_quoted = !is_quoted;
		else if (!is_quoted)
			depth += !!strchr("({[", *text) - !!strchr(")}]", *text);
	}
}

static char *without(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

	return g_regex_replace_literal(regex, text, -1, 0, "", 0, NULL);
}

static bool names_field(const char *conversion, const char *argument, struct layout_field field)
{
	g_autofree char *own = g_strdup_printf("REC->%s\\b", field.name);
	g_autofree char *code = without(STRING, argument), *others = without(own, code);
	g_autofree char *rest = without(KNOWN_WORDS, others);

	if (g_str_equal(code, others) || g_regex_match_simple(UNKNOWN, rest, G_REGEX_RAW, 0))
		return false;
	if (field.element_size)
		return g_regex_match_simple(OF_BYTES, conversion, 0, 0);
	/* Without any string to choose from, `%s` takes the field for a pointer to one. */
	return g_regex_match_simple(OF_NUMBER, conversion, 0, 0) ||
	       (g_str_has_suffix(conversion, "s") && !strchr(conversion, 'p') &&
		!g_str_equal(code, argument));
}

/* The first run of such conversions, as `"%s%s", A, B`; or NULL. */
static char *choose(const char *whole, struct layout_field field)
{
	g_autoptr(GPtrArray) arguments = split_arguments(whole);
	g_autoptr(GRegex) regex = g_regex_new(CONVERSION, G_REGEX_RAW, 0, NULL);
	g_autoptr(GString) format = g_string_new(NULL), chosen = g_string_new(NULL);
	g_autoptr(GMatchInfo) match = NULL;
	guint position = 0;

	for (g_regex_match(regex, arguments->pdata[0], 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *before = g_match_info_fetch(match, 1);
		g_autofree char *conversion = g_match_info_fetch(match, 2);

		position++;
		for (const char *at = conversion; *at; at++)
			position += *at == '*';

		bool is_own = position < arguments->len &&
			      names_field(conversion, arguments->pdata[position], field);

		if (format->len && (!is_own || *before))
			break;
		if (!is_own)
			continue;
		g_string_append(format, conversion[1] == 'p' ? conversion : "%s");
		g_string_append_printf(chosen, ", %s", (const char *)arguments->pdata[position]);
	}
	return format->len ? g_strdup_printf("\"%s\"%s", format->str, chosen->str) : NULL;
}

static char *find_function(void *unused G_GNUC_UNUSED, unsigned long long *address, char **module)
{
	const struct kallsym *symbol = kallsyms_at(*address);

	if (!symbol)
		return NULL;
	*address = symbol->address;
	*module = (char *)symbol->module;
	return (char *)symbol->name;
}

struct printfmt *printfmt_new(const struct layout *layout, struct layout_field field)
{
	g_autofree char *own = field.is_dynamic ? NULL : choose(layout_print_format(layout), field);

	if (!own)
		return NULL;

	struct printfmt *format = g_new(struct printfmt, 1);

	*format = (struct printfmt){ tep_alloc(), .field = field };
	tep_set_function_resolver(format->parser, find_function, NULL);
	format->event = layout_parse_with(layout, format->parser, own);
	if (format->event)
		return format;
	printfmt_free(format);
	return NULL;
}

void printfmt_free(struct printfmt *format)
{
	tep_free(format->parser);
	g_free(format);
}

char *printfmt_text(const struct printfmt *format, const void *bytes)
{
	size_t size = MAX(format->field.offset + format->field.size, sizeof(struct common_fields));
	g_autofree uint8_t *data = g_malloc0(size);
	struct trace_seq text;

	memcpy(data, &(struct common_fields){ .type = format->event->id },
	       sizeof(struct common_fields));
	memcpy(data + format->field.offset, bytes, format->field.size);
	trace_seq_init(&text);
	tep_print_event(format->parser, &text,
			&(struct tep_record){ .data = data, .size = (int)size }, "%s",
			TEP_PRINT_INFO);

	g_autofree char *printed = g_strstrip(g_strndup(text.buffer, text.len));

	trace_seq_destroy(&text);
	return g_regex_match_simple("^(0x[[:xdigit:]]+|\\d*)$", printed, G_REGEX_RAW, 0)
		       ? NULL
		       : g_steal_pointer(&printed);
}

void printfmt_each_symbol(const struct printfmt *format,
			  void (*take)(const char *name, uint64_t number, void *context),
			  void *context)
{
	const struct tep_print_arg *only = format->event->print_fmt.args;

	if (!only || only->next || only->type != TEP_PRINT_SYMBOL ||
	    only->symbol.field->type != TEP_PRINT_FIELD)
		return;
	for (const struct tep_print_flag_sym *each = only->symbol.symbols; each; each = each->next)
		take(each->str, g_ascii_strtoull(each->value, NULL, 0), context);
}
