#include "dwarf/names/name.h"

#include "dwarf/names/indexkey.h"
#include "dwarf/names/typelist.h"

#include <fnmatch.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)"
#define MAX_NESTING 8

struct component {
	char *base;
	char *arguments; /* of a template, in canonical form; NULL when it has none */
	struct name *self, *trait; /* Rust's `<Self as Trait>` */
};

struct name {
	GArray *components;
	char *parameters; /* in canonical form; NULL when it has none */
	char *key;
	bool is_const;
	bool is_anchored; /* starts with `::` */
};

static bool is_word(char c)
{
	return g_ascii_isalnum(c) || c == '_' || (unsigned char)c >= 0x80;
}

size_t name_operator_length(const char *start, const char *text)
{
	static const char *const tokens[] = {
		"<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&",
		"||",  "++",  "--",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "->", "\"\"",
	};
	size_t length = strlen("operator");

	if ((text > start && is_word(text[-1])) || strncmp(text, "operator", length) != 0)
		return 0;

	size_t gap = strspn(text + length, " ");
	const char *rest = text + length + gap;

	for (size_t i = 0; i < G_N_ELEMENTS(tokens); i++)
		if (g_str_has_prefix(rest, tokens[i]))
			return length + gap + strlen(tokens[i]);
	if (*rest && strchr("+-*/%&|^~!=<>,", *rest))
		return length + gap + 1;
	if (!gap || !is_word(*rest))
		return 0;
	/* `new[]`, or a conversion's type, which may be several words if parameters follow. */
	length += gap + (strchr(rest, '(') ? strcspn(rest, "(") : typelist_word_length(rest));
	length += strspn(text + length, "*&");
	return length + (g_str_has_prefix(text + length, "[]") ? 2 : 0);
}

static char *canonical_inside(const char *open, const char *end)
{
	return typelist_canonical(open + 1, MAX(open + 1, end - 1));
}

static struct name *parse(const char *text, unsigned nesting);

/* `<Self>`, `<Self as Trait>`, `<impl Self>` or `<impl Trait for Self>`. */
static void parse_impl(const char *open, const char *end, unsigned nesting, struct component *into)
{
	g_autofree char *inside = g_strndup(open + 1, MAX(end - open, 2) - 2);
	bool is_impl = g_str_has_prefix(inside, "impl ");
	const char *separator = is_impl ? " for " : " as ";
	char *first = inside + (is_impl ? strlen("impl ") : 0);
	char *second = g_strrstr(first, separator);

	if (nesting > MAX_NESTING)
		return;
	if (second) {
		*second = '\0';
		second += strlen(separator);
		into->trait = parse(is_impl ? first : second, nesting + 1);
	}
	into->self = parse(second && is_impl ? second : first, nesting + 1);
}

static const char *parse_base(const char *text, const char *at, struct component *into)
{
	size_t length = name_operator_length(text, at);

	if (length) {
		const char *rest = at + strlen("operator");
		g_autofree char *token = typelist_canonical(rest, at + length);

		into->base = g_strconcat("operator", is_word(*token) ? " " : "", token, NULL);
		return at + length + strspn(at + length, " ");
	}
	if (g_str_has_prefix(at, "(*")) {
		const char *end = typelist_skip_brackets(at);

		into->base = g_strndup(at + 2, strcspn(at + 2, "[)"));
		return end;
	}
	if (g_str_has_prefix(at, ANONYMOUS) || *at == '{')
		length = typelist_skip_brackets(at) - at;
	else
		length = strcspn(at, ":./<[(");
	into->base = g_strstrip(g_strndup(at, length));
	return at + length;
}

static const char *parse_component(const char *text, const char *at, unsigned nesting,
				   struct name *name)
{
	struct component component = { 0 };

	if (*at == '<') {
		const char *end = typelist_skip_brackets(at);

		component.base = g_strdup("");
		parse_impl(at, end, nesting, &component);
		at = end;
	} else {
		at = parse_base(text, at, &component);
	}
	g_clear_pointer(&name->parameters, g_free);
	for (;;) {
		if (g_str_has_prefix(at, "::<") && !g_str_has_prefix(at, "::<impl "))
			at += 2;
		if (!*at || !strchr("<[(", *at))
			break;

		const char *end = typelist_skip_brackets(at);
		char **slot = *at == '(' ? &name->parameters : &component.arguments;

		if (!g_str_has_prefix(at, "[abi:") && !*slot)
			*slot = canonical_inside(at, end);
		at = end;
	}
	g_array_append_val(name->components, component);
	name->is_const = g_str_has_prefix(at + strspn(at, " "), "const");
	return at + strcspn(at, ":./");
}

static void clear_component(void *data)
{
	struct component *component = data;

	g_free(component->base);
	g_free(component->arguments);
	name_free(component->self);
	name_free(component->trait);
}

static const struct component *component_at(const struct name *name, int position)
{
	return &g_array_index(name->components, struct component, position);
}

static struct name *parse(const char *text, unsigned nesting)
{
	struct name *name = g_new0(struct name, 1);
	const char *at = text + strspn(text, nesting ? "& " : "");

	name->components = g_array_new(false, false, sizeof(struct component));
	g_array_set_clear_func(name->components, clear_component);
	name->is_anchored = g_str_has_prefix(at, "::");
	at += name->is_anchored ? 2 : 0;
	do {
		at = parse_component(text, at, nesting, name);
		at += strspn(at, ":./");
	} while (*at);
	return name;
}

struct name *name_parse(const char *text)
{
	struct name *name = parse(text, 0);
	const char *last = component_at(name, (int)name->components->len - 1)->base;
	size_t length;
	const char *key = indexkey_find(last, &length);

	name->key = g_strndup(key, length);
	return name;
}

void name_free(struct name *name)
{
	if (!name)
		return;
	g_array_unref(name->components);
	g_free(name->parameters);
	g_free(name->key);
	g_free(name);
}

const char *name_key(const struct name *name)
{
	return name->key;
}

/* Whether a demangler can write these letters for a code in a symbol, as `std` for `St`. */
static bool may_be_abbreviated(const char *word)
{
	static const char spelled_out[] =
		"std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
		"operator new delete co_await anonymous namespace lambda unnamed type abi auto "
		"decltype nullptr noexcept sizeof const volatile restrict unsigned void wchar_t "
		"char8_t char16_t char32_t bool short long double __int128 __float128 true false "
		"virtual covariant return thunk to TLS init wrapper function for transaction clone "
		"closure shim vtable dyn mut as fn usize isize u8 u16 u32 u64 u128 i8 i16 i32 i64 "
		"i128 f32 f64 unsafe extern default arg parm";

	return g_ascii_isdigit(*word) || strstr(spelled_out, word);
}

char *name_longest_word(const char *text, bool is_glob)
{
	char *best = g_strdup("");

	for (const char *at = text; *at; at += *at != '\0') {
		size_t length = strspn(at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
		g_autofree char *word = g_strndup(at, length);

		at += length;
		if (length > strlen(best) && !may_be_abbreviated(word)) {
			g_free(best);
			best = g_steal_pointer(&word);
		}
		if (is_glob && *at == '[')
			break;
	}
	return best;
}

const char *name_needle(const struct name *name)
{
	for (int i = (int)name->components->len - 1; i >= 0; i--) {
		const char *base = component_at(name, i)->base;

		base += *base == '~';
		if (*base && !base[typelist_word_length(base)] && strcmp(base, "std") != 0)
			return base;
	}
	return "";
}

bool name_has_parameters(const struct name *name)
{
	return name->parameters;
}

/* Anonymous and inline namespaces, and rustc's numbered impl blocks. */
static bool may_be_left_out(const struct component *component)
{
	const char *base = component->base;

	return g_strv_contains((const char *const[]){ ANONYMOUS, "__cxx11", "__1", NULL }, base) ||
	       g_str_has_prefix(base, "{impl");
}

static bool is_suffix(const struct name *typed, int count, const struct name *full);

static bool same_impl_part(const struct name *typed, const struct name *full)
{
	return !typed || (full && is_suffix(typed, (int)typed->components->len, full));
}

static bool same_component(const struct component *typed, const struct component *full)
{
	if (typed->self)
		return same_impl_part(typed->self, full->self) &&
		       same_impl_part(typed->trait, full->trait);
	return strcmp(typed->base, full->base) == 0 &&
	       (!typed->arguments ||
		(full->arguments && typelist_matches(typed->arguments, full->arguments)));
}

/* Whether the first `count` components of `typed` end `full`. */
static bool is_suffix(const struct name *typed, int count, const struct name *full)
{
	int left = (int)full->components->len;

	while (count && left) {
		const struct component *wanted = component_at(typed, count - 1);
		const struct component *found = component_at(full, --left);

		if (same_component(wanted, found))
			count--;
		else if (found->self)
			return is_suffix(typed, count, found->self) ||
			       (found->trait && is_suffix(typed, count, found->trait));
		else if (!may_be_left_out(found))
			return false;
	}
	while (left && may_be_left_out(component_at(full, left - 1)))
		left--;
	return !count && !(typed->is_anchored && left);
}

bool name_matches(const struct name *typed, const char *full)
{
	g_autoptr(name) parsed = parse(full, 0);

	if (typed->parameters &&
	    (!parsed->parameters || !typelist_matches(typed->parameters, parsed->parameters) ||
	     (typed->is_const && !parsed->is_const)))
		return false;
	return is_suffix(typed, (int)typed->components->len, parsed);
}

bool name_is_glob(const char *text)
{
	return strpbrk(text, "*?[");
}

/* Where the next component starts, or NULL. A glob's brackets hide separators as well. */
static const char *next_component(const char *at)
{
	while (*at && !strchr(":./", *at))
		at = strchr("<([", *at) ? typelist_skip_brackets(at) : at + 1;
	return *at ? at + strspn(at, ":./") : NULL;
}

bool name_glob_matches(const char *glob, const char *full)
{
	/* Go's `main.*` is a package, and not the closures of runtime.main. */
	bool names_package = g_ascii_islower(*glob) && strchr(glob, '.');

	for (const char *at = full; at; at = next_component(at))
		if (!(names_package && at > full && at[-1] == '.') && fnmatch(glob, at, 0) == 0)
			return true;
	return false;
}

const char *name_glob_last(const char *glob)
{
	for (const char *next; (next = next_component(glob));)
		glob = next;
	return glob;
}
