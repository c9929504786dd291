#include "tracefs/definition.h"

#include "tracefs/refusal.h"
#include "tracefs/token.h"

#include <inttypes.h>
#include <string.h>

static void free_arg(void *data)
{
	struct event_arg *arg = data;

	g_free(arg->name);
	g_free(arg->fetch);
	g_free(arg->type);
	g_free(arg);
}

struct event_def *definition_new(enum event_kind kind)
{
	struct event_def *def = g_new0(struct event_def, 1);

	def->kind = kind;
	def->args = g_ptr_array_new_with_free_func(free_arg);
	return def;
}

struct event_def *definition_copy(const struct event_def *def)
{
	struct event_def *copy = g_memdup2(def, sizeof(*def));

	copy->group = g_strdup(def->group);
	copy->name = g_strdup(def->name);
	copy->path = g_strdup(def->path);
	copy->module = g_strdup(def->module);
	copy->symbol = g_strdup(def->symbol);
	copy->args = g_ptr_array_new_with_free_func(free_arg);
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];

		definition_add_arg(copy, arg->name, arg->fetch, arg->type);
	}
	return copy;
}

void definition_free(struct event_def *def)
{
	if (!def)
		return;
	g_free(def->group);
	g_free(def->name);
	g_free(def->path);
	g_free(def->module);
	g_free(def->symbol);
	g_ptr_array_unref(def->args);
	g_free(def);
}

void definition_add_arg(struct event_def *def, const char *name, const char *fetch,
			const char *type)
{
	struct event_arg *arg = g_new(struct event_arg, 1);

	*arg = (struct event_arg){ g_strdup(name), g_strdup(fetch), g_strdup(type) };
	g_ptr_array_add(def->args, arg);
}

/* To the kernel a bit-field has the unsigned type that holds it, wherever its bits are. */
static char *recorded_type(const struct event_arg *arg)
{
	const char *container = arg->type && *arg->type == 'b' ? strchr(arg->type, '/') : NULL;

	return container ? g_strconcat("u", container + 1, NULL) : g_strdup(arg->type);
}

static bool same_field(const struct event_arg *a, const struct event_arg *b)
{
	g_autofree char *a_type = recorded_type(a);
	g_autofree char *b_type = recorded_type(b);

	return g_strcmp0(a->name, b->name) == 0 && g_strcmp0(a_type, b_type) == 0;
}

bool definition_compatible(const struct event_def *a, const struct event_def *b)
{
	if (a->kind != b->kind || a->is_return != b->is_return || a->args->len != b->args->len)
		return false;
	for (guint i = 0; i < a->args->len; i++)
		if (!same_field(a->args->pdata[i], b->args->pdata[i]))
			return false;
	return true;
}

static char type_letter(const struct event_def *def)
{
	if (def->kind == EVENT_FPROBE)
		return def->on_tracepoint ? 't' : 'f';
	return def->is_return ? 'r' : 'p';
}

static void append_place(GString *line, const struct event_def *def)
{
	if (def->kind == EVENT_UPROBE) {
		g_string_append_printf(line, "%s:0x%" PRIx64, def->path ?: "", def->offset);
		if (def->semaphore)
			g_string_append_printf(line, "(0x%" PRIx64 ")", def->semaphore);
		return;
	}
	if (def->module)
		g_string_append_printf(line, "%s:", def->module);
	if (!def->symbol)
		g_string_append_printf(line, "0x%" PRIx64, def->offset);
	else if (def->kind == EVENT_FPROBE)
		g_string_append_printf(line, "%s%s", def->symbol, def->is_return ? "%return" : "");
	else
		g_string_append_printf(line, "%s+%" PRIu64, def->symbol, def->offset);
}

char *definition_format_place(const struct event_def *def)
{
	GString *place = g_string_new(NULL);

	append_place(place, def);
	return g_string_free(place, FALSE);
}

char *definition_format(const struct event_def *def)
{
	GString *line = g_string_sized_new(128);

	g_string_append_c(line, type_letter(def));
	if (def->maxactive)
		g_string_append_printf(line, "%u", def->maxactive);
	g_string_append_printf(line, ":%s/%s ", def->group ?: "", def->name ?: "");
	append_place(line, def);
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];

		g_string_append_printf(line, " %s%s%s%s%s", arg->name ?: "", arg->name ? "=" : "",
				       arg->fetch, arg->type ? ":" : "", arg->type ?: "");
	}
	return g_string_free(line, FALSE);
}

/* Ends `text` at `mark`, and returns what followed it. */
static char *cut(char *mark)
{
	if (!mark)
		return NULL;
	*mark = '\0';
	return mark + 1;
}

static bool is_number(const char *text, uint64_t *number)
{
	return token_read_number(&text, number) && !*text;
}

static bool parse_head(struct event_def *def, char *head)
{
	char *group = cut(strchr(head, ':'));
	char *name = group ? cut(strchr(group, '/')) : NULL;
	uint64_t maxactive = 0;

	if (!name || !*head || !strchr("prft", *head))
		return false;
	if (head[1] && (!is_number(head + 1, &maxactive) || maxactive > UINT_MAX))
		return false;
	def->kind = strchr("ft", *head) ? EVENT_FPROBE : EVENT_KPROBE;
	def->is_return = *head == 'r';
	def->on_tracepoint = *head == 't';
	def->maxactive = maxactive;
	def->group = g_strdup(group);
	def->name = g_strdup(name);
	return true;
}

static void cut_return_suffix(struct event_def *def, char *place)
{
	if (!g_str_has_suffix(place, "%return"))
		return;
	cut(strrchr(place, '%'));
	def->is_return = true;
}

static bool parse_file_place(struct event_def *def, char *place)
{
	char *offset = cut(strrchr(place, ':'));
	const char *semaphore = offset ? cut(strchr(offset, '(')) : NULL;

	if (!offset)
		return false;
	def->kind = EVENT_UPROBE;
	def->path = g_strdup(place);
	cut_return_suffix(def, offset);
	if (semaphore &&
	    (!token_read_number(&semaphore, &def->semaphore) || strcmp(semaphore, ")") != 0))
		return false;
	return is_number(offset, &def->offset);
}

static bool parse_kernel_place(struct event_def *def, char *place)
{
	cut_return_suffix(def, place);
	/* The kernel lists a bare address hashed, or as this while it has no key to hash with. */
	if (strcmp(place, "0x(____ptrval____)") == 0 || strcmp(place, "0x(ptrval)") == 0)
		return true;
	if (g_ascii_isdigit(*place) && !strchr(place, ':'))
		return is_number(place, &def->offset);

	const char *offset = cut(strchr(place, '+'));
	const char *symbol = cut(strchr(place, ':'));

	def->module = symbol ? g_strdup(place) : NULL;
	def->symbol = g_strdup(symbol ?: place);
	return *def->symbol && (!offset || is_number(offset, &def->offset));
}

static bool parse_place(struct event_def *def, char *place)
{
	if (def->kind == EVENT_KPROBE && strchr(place, '/'))
		return parse_file_place(def, place);
	return parse_kernel_place(def, place);
}

static void parse_arg(struct event_def *def, char *word)
{
	char *body = cut(strchr(word, '='));
	char *fetch = body ?: word;
	const char *type = cut(strchr(fetch, ':'));

	definition_add_arg(def, body ? word : NULL, fetch, type);
}

static char *next_word(char **rest)
{
	return strtok_r(NULL, " \t", rest);
}

struct event_def *definition_parse(const char *line, GError **error)
{
	g_autoptr(event_def) def = definition_new(EVENT_KPROBE);
	g_autofree char *copy = g_strdup(line);
	char *rest;
	char *head = strtok_r(copy, " \t", &rest);
	char *place = head ? next_word(&rest) : NULL;

	if (!place || strchr(line, '\n') || !parse_head(def, head) || !parse_place(def, place)) {
		g_autofree char *start = g_strndup(line, 200);
		g_autofree char *shown = g_strescape(start, "\\\"");

		g_set_error(error, REFUSAL, REFUSAL_OTHER,
			    "'%s' is not a definition of the form p:GROUP/EVENT PLACE [ARG...]",
			    shown);
		return NULL;
	}
	for (char *word; (word = next_word(&rest));)
		parse_arg(def, word);
	return g_steal_pointer(&def);
}
