#include "probe/capture/lending.h"

#include "dwarf/vars/variable.h"
#include "probe/base/naming.h"
#include "probe/decode/decoder.h"
#include "probe/spec/parser.h"
#include "probe/typing/names.h"

#define FIRST_NAME (FIELD_LENT_DURATION + 1)

static void free_term(void *data)
{
	struct lent_term *term = data;

	g_free(term->text);
	g_hash_table_unref(term->fields);
	g_free(term);
}

struct lending *lending_new(const struct subjects *subjects, GArray *lenders, bool is_pretty)
{
	struct lending lending = { subjects, lenders, g_ptr_array_new_with_free_func(g_free),
				   g_ptr_array_new_with_free_func(free_term),
				   .is_pretty = is_pretty };

	for (guint i = 0; i < lenders->len; i++) {
		const GPtrArray *fields = g_array_index(lenders, struct place, i).shown;

		for (guint j = 0; j < fields->len; j++) {
			const struct field *field = fields->pdata[j];

			if (!field->problem &&
			    !g_ptr_array_find_with_equal_func(lending.names, field->name,
							      g_str_equal, NULL))
				g_ptr_array_add(lending.names, g_strdup(field->name));
		}
	}
	return g_memdup2(&lending, sizeof(lending));
}

/* An expression never sees this type, since it borrows the name as a term. */
void lending_add_fields(const struct lending *lending, const struct place *borrower)
{
	for (guint i = 0; i < lending->names->len; i++)
		g_ptr_array_insert(borrower->shown, (int)i,
				   field_new(lending->names->pdata[i],
					     value_typed(value_lent(FIRST_NAME + i),
							 type_integer(sizeof(uint64_t), false))));
}

unsigned lending_position(const struct lending *lending, guint number)
{
	return FIRST_NAME + lending->names->len + number;
}

static bool is_borrowers_own(const struct typing_place *place, const char *name)
{
	if (*name == '$' || field_find(place->surroundings->fields, name) || names_is_builtin(name))
		return true;

	g_autoptr(value) variable =
		place->site->function ? variable_find(place->site, name, NULL) : NULL;

	return variable;
}

/* False if it has anything of the borrower's. */
static bool count_lent_names(const struct lending *lending, const struct typing_place *place,
			     const struct term *term, unsigned *count)
{
	if (term->kind == TERM_RAW || term->kind == TERM_AT_ENTRY)
		return false;
	if (term->kind == TERM_NAME &&
	    g_ptr_array_find_with_equal_func(lending->names, term->text, g_str_equal, NULL)) {
		++*count;
		return true;
	}
	if (term->kind == TERM_NAME)
		return !is_borrowers_own(place, term->text);
	for (size_t i = 0; i < G_N_ELEMENTS(term->operands); i++)
		if (term->operands[i] &&
		    !count_lent_names(lending, place, term->operands[i], count))
			return false;
	return true;
}

/* NULL where the lender cannot have it. */
static struct field *type_at(const struct lending *lending, const struct place *lender,
			     const struct expression *expression, GPtrArray *warnings)
{
	g_autoptr(GPtrArray) fields = places_fields(lender);
	g_autoptr(GHashTable) none = naming_set();
	struct surroundings surroundings = { fields, .all_names = none };
	struct typing_place place =
		places_typing(lending->subjects, lender, &surroundings, warnings);

	lending_surround(lending->outer, &surroundings);

	g_autoptr(field) field = typing_field(&place, expression);

	if (field->problem ||
	    (field_looks_back(field) && !(lender->resolved && lender->resolved->entry)))
		return NULL;
	field->name = g_strdup(expression->source);
	field->is_pretty = lending->is_pretty;
	return g_steal_pointer(&field);
}

/* What a borrower can do with it: all of a text is gone but its characters. */
static struct type *type_when_lent(const struct machine *machine, const struct value *value)
{
	struct type *type = value->type;

	if (decoder_is_text(machine, value) || type->display == DISPLAY_TEXT ||
	    (type->kind == TYPE_ARRAY && type_is_character(type_target(type))))
		return type_intern((struct type){ .kind = TYPE_STRING });
	return type;
}

/* NULL if no one type serves for both. */
static struct type *common_type(struct type *first, struct type *second)
{
	if (!arithmetic_is_number(first) || !arithmetic_is_number(second))
		return first->kind == second->kind ? first : NULL;
	if (first->kind == second->kind && first->size == second->size &&
	    first->is_signed == second->is_signed)
		return first;
	if (first->kind == TYPE_FLOAT || second->kind == TYPE_FLOAT)
		return NULL;
	return type_integer(sizeof(uint64_t), first->is_signed || second->is_signed);
}

/* Its type is NULL unless some lender has it. */
static struct lent_term *new_term(const struct lending *lending, const char *text,
				  GPtrArray *warnings)
{
	g_autoptr(expression) expression = parser_parse(text, PLACE_OPTION, NULL, NULL);
	struct lent_term term = { g_strdup(text), NULL,
				  g_hash_table_new_full(NULL, NULL, NULL,
							(GDestroyNotify)field_free) };

	for (guint i = 0; expression && i < lending->lenders->len; i++) {
		const struct place *lender = &g_array_index(lending->lenders, struct place, i);
		g_autoptr(field) field = type_at(lending, lender, expression, warnings);

		if (!field)
			continue;

		struct type *type =
			type_when_lent(places_site(lender)->binary->machine, field->value);

		type = term.type ? common_type(term.type, type) : type;
		/* It is then a value that the borrower cannot know. */
		if (!type) {
			value_unref(field->value);
			field->value = value_typed(value_unknown(), term.type);
		}
		term.type = type ?: term.type;
		g_hash_table_insert(term.fields, (void *)lender->owner, g_steal_pointer(&field));
	}
	return g_memdup2(&term, sizeof(term));
}

static gboolean has_text(const void *term, const void *text)
{
	return g_str_equal(((const struct lent_term *)term)->text, text);
}

static struct value *borrow(const struct typing *typing, const struct term *term)
{
	struct lending *lending = typing->place.surroundings->lending;
	unsigned count = 0;

	if (!count_lent_names(lending, &typing->place, term, &count) || !count)
		return NULL;

	g_autofree char *text = expression_text_of(typing->expression, term);
	guint number = lending->terms->len;

	if (!g_ptr_array_find_with_equal_func(lending->terms, text, has_text, &number))
		g_ptr_array_add(lending->terms, new_term(lending, text, typing->place.warnings));

	struct type *type = ((const struct lent_term *)lending->terms->pdata[number])->type;

	return type ? value_typed(value_lent(lending_position(lending, number)), type) : NULL;
}

void lending_surround(struct lending *lending, struct surroundings *surroundings)
{
	surroundings->borrow = lending ? borrow : NULL;
	surroundings->lending = lending;
}
