#include "probe/spec/pasted.h"

#include "probe/base/naming.h"

#include <glib.h>

char *pasted_translation(const char *text)
{
	static const struct {
		const char *form; /* with the groups `file`, if it has one, and `point` */
		const char *before, *after; /* the point */
	} forms[] = {
		{ "^(?:uprobe|u|p):(?<file>[^: ]+):(?:cpp:)?(?<point>\\S+)", "", "" },
		{ "^(?:uretprobe|ur|r):(?<file>[^: ]+):(?:cpp:)?(?<point>\\S+)", "", "%return" },
		{ "^(?:usdt|U):(?<file>[^: ]+):(?<point>[^: ]+:\\S+)", "%sdt_", "" },
		{ "^(?:usdt|U):(?<file>[^: ]+):(?<point>\\S+)", "%", "" },
		{ "^(?:kprobe|k|fentry|kfunc):(?:\\w+:(?!:))?(?<point>\\S+)", "", "" },
		{ "^(?:kretprobe|kr|fexit|kretfunc):(?:\\w+:(?!:))?(?<point>\\S+)", "", "%return" },
		{ "^(?<file>[^: ]*/[^: ]+|lib[^: ]+):(?<point>[A-Za-z_]\\S*)", "", "" },
		{ "^(?<point>[\\w.]+\\+0x[[:xdigit:]]+)/0x[[:xdigit:]]+", "", "" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		g_autoptr(GRegex) form = g_regex_new(forms[i].form, G_REGEX_RAW, 0, NULL);
		g_autoptr(GMatchInfo) match = NULL;

		if (!g_regex_match(form, text, 0, &match))
			continue;

		g_autofree char *file = g_match_info_fetch_named(match, "file");
		g_autofree char *point = g_match_info_fetch_named(match, "point");
		g_autofree char *spec = g_strconcat(forms[i].before, point, forms[i].after, NULL);
		g_autofree char *quoted_spec = naming_shell_word(spec);
		g_autofree char *quoted_file = file ? naming_shell_word(file) : NULL;

		return file ? g_strdup_printf("%s with -x %s", quoted_spec, quoted_file)
			    : g_steal_pointer(&quoted_spec);
	}
	return NULL;
}
