#include "probe/base/naming.h"

#include "tracefs/definition.h"

#include <string.h>

#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define HASH_LENGTH 6

bool naming_is_identifier(const char *text)
{
	return *text && !g_ascii_isdigit(*text) && !text[strspn(text, IDENTIFIER)];
}

char *naming_identifier(const char *text)
{
	GString *name = g_string_new(NULL);

	while (*(text += strcspn(text, IDENTIFIER))) {
		size_t length = strspn(text, IDENTIFIER);

		if (name->len || g_ascii_isdigit(*text))
			g_string_append_c(name, '_');
		g_string_append_len(name, text, (gssize)length);
		text += length;
	}
	return g_string_free(name, false);
}

char *naming_fit(const char *name, const char *suffix, size_t limit)
{
	if (strlen(name) + strlen(suffix) <= limit)
		return g_strconcat(name, suffix, NULL);

	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA1, name, -1);

	return g_strdup_printf("%.*s_%.*s%s", (int)(limit - strlen(suffix) - HASH_LENGTH - 1), name,
			       HASH_LENGTH, hash, suffix);
}

GHashTable *naming_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

char *naming_unique(GHashTable *taken, const char *stem, size_t limit)
{
	char *name = naming_fit(stem, "", limit);

	for (unsigned i = 1; g_hash_table_contains(taken, name); i++) {
		g_autofree char *suffix = g_strdup_printf("_%u", i);

		g_free(name);
		name = naming_fit(stem, suffix, limit);
	}
	g_hash_table_add(taken, g_strdup(name));
	return name;
}

char *naming_group(const char *path)
{
	g_autofree char *file = g_path_get_basename(path);
	g_autofree char *group = g_strdup_printf("probe_%.*s", (int)strspn(file, IDENTIFIER), file);

	return naming_fit(group, "", DEFINITION_MAX_NAME);
}

char *naming_shell_word(const char *word)
{
	return !*word || word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.:/@+%-")]
		       ? g_shell_quote(word)
		       : g_strdup(word);
}
