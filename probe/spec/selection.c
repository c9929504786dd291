#include "probe/spec/selection.h"

#include "dwarf/base/failure.h"
#include "probe/spec/parser.h"

#include <string.h>

/* `length` is that of the option's texts so far. */
static const struct expression *add(struct selection *selection, const char *option,
				    const char *text, size_t *length, GError **error)
{
	g_autoptr(GError) cause = NULL;

	*length += strlen(text);
	if (*length > EXPRESSION_MAX_LENGTH) {
		g_set_error(error, FAILURE, FAILURE_USAGE, "%s is longer than %d characters",
			    option, EXPRESSION_MAX_LENGTH);
		return NULL;
	}

	struct expression *parsed = parser_parse(text, PLACE_OPTION, NULL, &cause);

	if (parsed)
		g_ptr_array_add(selection->all, parsed);
	else
		g_set_error(error, FAILURE, FAILURE_REFUSED, "cannot read %s: %s", option,
			    cause->message);
	return parsed;
}

static bool add_each(struct selection *selection, const char *option, char *const *texts,
		     guint count, GPtrArray *parsed, GError **error)
{
	size_t length = 0;

	for (guint i = 0; i < count; i++) {
		const struct expression *each = add(selection, option, texts[i], &length, error);

		if (!each)
			return false;
		g_ptr_array_add(parsed, (void *)each);
	}
	return true;
}

bool selection_parse(struct selection *selection, const GPtrArray *conditions, char *const *keys,
		     const char *value, GError **error)
{
	*selection = (struct selection){ g_ptr_array_new(), g_ptr_array_new(), NULL,
					 g_ptr_array_new_with_free_func(
						 (GDestroyNotify)expression_free) };
	return add_each(selection, "--where", (char *const *)conditions->pdata, conditions->len,
			selection->conditions, error) &&
	       add_each(selection, "--by", keys, keys ? g_strv_length((char **)keys) : 0,
			selection->keys, error) &&
	       (!value ||
		(selection->value = add(selection, "--hist", value, &(size_t){ 0 }, error)));
}

void selection_clear(struct selection *selection)
{
	g_clear_pointer(&selection->conditions, g_ptr_array_unref);
	g_clear_pointer(&selection->keys, g_ptr_array_unref);
	g_clear_pointer(&selection->all, g_ptr_array_unref);
}
