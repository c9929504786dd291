#include "dwarf/names/demangle.h"

#include "dwarf/base/failure.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* Back-references let a short symbol stand for a name of gigabytes. */
#define MAX_DEMANGLED (1U << 16)

static const struct {
	const char *word;
	enum symbol_role role;
	bool needs_mangling; /* since Go has names such as `main.resume` */
} suffixes[] = {
	{ "constprop", ROLE_CLONE, false },
	{ "isra", ROLE_CLONE, false },
	{ "specialized", ROLE_CLONE, false },
	{ "argelim", ROLE_CLONE, false },
	{ "argprom", ROLE_CLONE, false },
	{ "part", ROLE_PART, false },
	{ "cold", ROLE_COLD, false },
	{ "lto_priv", ROLE_FUNCTION, false },
	{ "llvm", ROLE_FUNCTION, false },
	{ "__uniq", ROLE_FUNCTION, false },
	{ "localalias", ROLE_FUNCTION, false },
	{ "abi0", ROLE_STUB, false },
	{ "resolver", ROLE_STUB, false },
	{ "__part", ROLE_COLD, false },
	{ "eh", ROLE_COLD, true },
	{ "actor", ROLE_RESUMED, true },
	{ "resume", ROLE_RESUMED, true },
	{ "destroy", ROLE_RESUMED, true },
	{ "cleanup", ROLE_RESUMED, true },
};

/* The role that the suffixes from `dot` to the end give, or -1 if they are not all suffixes. */
static int role_of_suffixes(const char *dot, bool is_mangled)
{
	int role = ROLE_FUNCTION;

	while (*dot) {
		size_t length = strcspn(++dot, ".");
		bool known = length && strspn(dot, "0123456789") == length;

		for (size_t i = 0; !known && i < G_N_ELEMENTS(suffixes); i++) {
			known = strlen(suffixes[i].word) == length &&
				strncmp(dot, suffixes[i].word, length) == 0 &&
				(is_mangled || !suffixes[i].needs_mangling);
			/* These always have a number, which tells them from Go's `main.part`. */
			if (known && suffixes[i].role == ROLE_PART && !dot[length])
				return -1;
			if (known)
				role = MAX(role, (int)suffixes[i].role);
		}
		if (!known)
			return -1;
		dot += length;
	}
	return role;
}

static size_t stem_length(const char *symbol, enum symbol_role *role)
{
	const char *dot = symbol[0] ? strchr(symbol + 1, '.') : NULL;
	int found = -1;

	while (dot && (found = role_of_suffixes(dot, demangle_is_mangled(symbol))) < 0)
		dot = strchr(dot + 1, '.');
	*role = dot ? (enum symbol_role)found : ROLE_FUNCTION;
	if (symbol[0] == '_' &&
	    (g_str_has_prefix(symbol, "_ZT") || g_str_has_prefix(symbol, "_ZG") ||
	     g_str_has_prefix(symbol, "__pfx_") || g_str_has_prefix(symbol, "__cfi_")))
		*role = ROLE_STUB;
	return dot ? (size_t)(dot - symbol) : strlen(symbol);
}

char *demangle_stem(const char *symbol, enum symbol_role *role)
{
	enum symbol_role unused;

	return g_strndup(symbol, stem_length(symbol, role ?: &unused));
}

enum symbol_role demangle_role(const char *symbol)
{
	enum symbol_role role;

	stem_length(symbol, &role);
	return role;
}

bool demangle_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

struct output {
	GString *text;
	jmp_buf too_long;
};

static void append_text(const char *text, size_t length, void *data)
{
	struct output *output = data;

	if (output->text->len + length > MAX_DEMANGLED)
		longjmp(output->too_long, 1);
	g_string_append_len(output->text, text, (gssize)length);
}

/* The callback forms allocate nothing, so they can be left by a jump. */
static bool demangle_into(struct output *output, const char *symbol, int options)
{
	if (setjmp(output->too_long))
		return false;
	if (rust_demangle_callback(symbol, options, append_text, output))
		return true;
	g_string_truncate(output->text, 0);
	return cplus_demangle_v3_callback(symbol, options, append_text, output);
}

char *demangle_name(const char *symbol, bool with_parameters)
{
	symbol = failure_one_line(symbol);
	if (!demangle_is_mangled(symbol))
		return g_strdup(symbol);

	g_autofree char *stem = demangle_stem(symbol, NULL);
	struct output output = { .text = g_string_new(NULL) };

	if (demangle_into(&output, stem, with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0))
		g_string_append(output.text, symbol + strlen(stem));
	else
		g_string_assign(output.text, symbol);
	return g_string_free(output.text, false);
}

unsigned demangle_variant_rank(const char *symbol)
{
	if (!g_str_has_prefix(symbol, "_Z"))
		return 0;

	g_autofree char *stem = demangle_stem(symbol, NULL);

	/* Both enumerations run from the variant that callers enter to the one that does the work.
	 */
	return (unsigned)is_gnu_v3_mangled_ctor(stem) ?: (unsigned)is_gnu_v3_mangled_dtor(stem);
}

char *demangle_thunk_target(const char *symbol)
{
	/* `_ZTh` is followed by one offset and `_ZTv` by two, each ending in `_`. */
	const char *end = g_str_has_prefix(symbol, "_ZTh") || g_str_has_prefix(symbol, "_ZTv")
				  ? strchr(symbol + 1, '_')
				  : NULL;

	if (end && symbol[3] == 'v')
		end = strchr(end + 1, '_');
	return end ? g_strconcat("_Z", end + 1, NULL) : NULL;
}
