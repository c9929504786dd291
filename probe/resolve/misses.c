#include "probe/resolve/misses.h"

#include "probe/base/naming.h"

#include <string.h>

/* How one argument fared over all sites. */
struct outcome {
	const struct field *field;
	char *first_problem;
	unsigned missed;
	bool is_found;
};

struct misses {
	const struct resolution *resolution;
	GHashTable *outcomes; /* by the argument's name, or else its text */
	GPtrArray *missed; /* those that have misses, in order */
};

static void free_outcome(void *data)
{
	g_free(((struct outcome *)data)->first_problem);
	g_free(data);
}

struct misses *misses_new(const struct resolution *resolution)
{
	struct misses misses = {
		resolution, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_outcome),
		g_ptr_array_new()
	};

	return g_memdup2(&misses, sizeof(misses));
}

void misses_free(struct misses *misses)
{
	g_hash_table_unref(misses->outcomes);
	g_ptr_array_unref(misses->missed);
	g_free(misses);
}

void misses_note(struct misses *misses, const struct resolved_site *site, const struct field *field,
		 const char *reason)
{
	g_autofree char *key = field->name && !field->is_implied
				       ? g_strconcat("=", field->name, NULL)
				       : g_strconcat(field->is_implied ? " " : "", field->text, ":",
						     field->type, NULL);
	struct outcome *outcome = g_hash_table_lookup(misses->outcomes, key);

	if (!outcome) {
		outcome = g_new0(struct outcome, 1);
		g_hash_table_insert(misses->outcomes, g_steal_pointer(&key), outcome);
	}
	outcome->is_found |= !field->problem && !reason;
	if ((!field->problem && !reason) || outcome->missed++)
		return;

	g_autofree char *label = site->site ? site_label(site->site) : g_strdup(site->stem);

	outcome->field = field;
	outcome->first_problem = g_strdup(field->problem) ?: field_problem(field, label, reason);
	g_ptr_array_add(misses->missed, outcome);
}

static void hint_variables(const struct resolution *resolution, GError **error)
{
	struct binary *binary = resolution->located.target->binary;
	g_autofree char *point = spec_format_point(resolution->spec);
	g_autofree char *quoted = naming_shell_word(point);

	if ((((struct site *)resolution->located.sites->pdata[0])->scope || !binary->file) &&
	    resolution->spec->part != PART_RETURN && !binary_has_only_go_table(binary, NULL))
		failure_hint(
			error,
			"`%s -V %s --range` lists the variables, and where each can be recorded",
			resolution->located.command, quoted);
}

bool misses_judge(const struct misses *misses, bool splits_events, GPtrArray *warnings,
		  GError **error)
{
	for (guint i = 0; i < misses->missed->len; i++) {
		const struct outcome *outcome = misses->missed->pdata[i];
		const char *text = outcome->field->text, *problem = outcome->first_problem;
		int length = (int)strcspn(problem, "\n");

		/* `$vars` stands for names, each of which has an outcome of its own where it works.
		 */
		bool is_found = outcome->is_found ||
				(g_strv_contains((const char *const[]){ "$vars", "$params",
									"$results", NULL },
						 text) &&
				 outcome->missed < misses->resolution->sites->len);

		if (!is_found && !outcome->field->is_implied) {
			g_set_error_literal(error, FAILURE, FAILURE_REFUSED, problem);
			if (misses->resolution->spec)
				hint_variables(misses->resolution, error);
			return false;
		}
		plan_add_warning(
			warnings,
			is_found
				? g_strdup_printf(
					  "'%s' is missing at %u of %u sites%s\n%.*s", text,
					  outcome->missed, misses->resolution->sites->len,
					  splits_events ? ", which form an event of their own" : "",
					  length, problem)
				: g_strdup_printf("left out '%s'\n%.*s", text, length, problem));
	}
	return true;
}
