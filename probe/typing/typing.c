#include "probe/typing/typing.h"

#include "dwarf/vars/member.h"
#include "dwarf/vars/variable.h"
#include "probe/spec/parser.h"
#include "probe/typing/fetches.h"
#include "probe/typing/names.h"
#include "probe/typing/steps.h"
#include "probe/typing/terms.h"
#include "probe/typing/variants.h"

#include <string.h>

struct expression *typing_parse_again(const struct typing_place *place,
				      const struct expression *expression)
{
	if (!expression->is_guessed)
		return NULL;
	return parser_parse(expression->source, expression->place,
			    &(struct name_oracle){ terms_is_value, terms_takes_word, place }, NULL);
}

static void give_up(struct field *field, const struct site *site, const char *reason)
{
	g_autofree char *label = site->binary->path ? site_label(site) : g_strdup("this event");

	field->problem = field_problem(field, label, reason);
	g_clear_pointer(&field->value, value_unref);
	g_clear_pointer(&field->fetch, g_free);
}

/* A reference stands for what it refers to. For a struct, its address says more than nothing. */
static struct value *looked_through(const struct typing_place *place, const struct value *found)
{
	enum type_kind target = type_target(found->type)->kind;

	if (target == TYPE_FUNCTION || (target == TYPE_STRUCT && !place->has_decoder))
		return value_ref(found);
	return member_referent(place->site->binary->machine, found);
}

/* Only the kernel's fetches have such a type, and only BPF can keep a pointer from the entry. */
static void check_kernel_type(struct field *field, const struct site *site)
{
	g_autoptr(value) shown = field_looks_back(field) && !field->is_partners
					 ? field_cast(field, site->binary->machine)
					 : NULL;

	if (!shown || shown->type->display != DISPLAY_BY_KERNEL)
		return;

	g_autofree char *reason = g_strdup_printf(
		"has the type %s, which the kernel can make only at the entry; write @entry(%s):%s",
		field->type, field->text, field->type);

	give_up(field, site, reason);
}

/* Hits are counted by what a value means, whether or not that is how a field would show it. */
static struct value *as_key(const struct typing *typing, const struct operand *found)
{
	if (found->variant && !typing->place.is_span_key)
		return value_ref(found->variant);
	return language_text(operand_machine(typing), found->value)
		       ?: operand_referent(typing, found);
}

static void set_value(struct typing *typing, struct field *field, const struct operand *found)
{
	const struct site *site = typing->place.site;

	/* Without --pretty, a library's type shows its own members. */
	if (found->smart_pointer && !typing->place.surroundings && !typing->place.is_pretty)
		found = found->smart_pointer;

	struct value *shown = typing->place.surroundings || typing->place.is_span_key
				      ? as_key(typing, found)
				      : looked_through(&typing->place, found->value);

	shown = operand_listed(found, shown);
	if (found->is_partners && arithmetic_is_number(shown->type)) {
		field->value = operand_number_here(typing, found, shown);
	} else {
		field->is_partners = found->is_partners;
		field->value =
			found->is_carried
				? shown
				: fetches_guard(found->is_partners ? site->entry : site, shown);
	}

	const char *obstacle = fetches_obstacle(site, field->value);

	if (obstacle)
		give_up(field, site, obstacle);
	else
		check_kernel_type(field, site);
}

/* Adding has its own way with a type, so that is left for later where it can be. */
static const struct operand *take_type(struct typing *typing, struct field *field,
				       const struct term *root, GError **error)
{
	const struct operand *found = terms_whole(typing, root->operands[0], error);
	bool is_user_text = typing->expression->in_user_memory && g_str_equal(root->text, "string");
	const char *type = is_user_text ? "ustring" : root->text;
	const struct operand *shown = found ? steps_display(typing, found, type, error) : NULL;

	if (!shown || shown->walk || shown->is_partners || typing->place.surroundings)
		return shown;
	field->type = g_strdup(type);
	return operand_derived(typing, found, value_ref(found->value));
}

static void set_expression(struct typing *typing, struct field *field, const struct term *root)
{
	const struct term *bare = root->kind == TERM_DISPLAY ? root->operands[0] : root;
	g_autoptr(GError) error = NULL;

	field->text = expression_text_of(typing->expression, bare);
	if (bare->kind == TERM_RAW && !typing->place.surroundings) {
		field->type = root == bare ? NULL : g_strdup(root->text);
		if (!names_set_raw(typing, bare->text, typing->place.has_decoder, field, &error))
			give_up(field, typing->place.site, error->message);
		return;
	}

	const struct operand *found = root == bare || bare->kind == TERM_RAW
					      ? terms_whole(typing, root, &error)
					      : take_type(typing, field, root, &error);

	field->is_bare_result = root->kind == TERM_NAME && g_str_equal(root->text, "$retval");
	if (found && typing->place.surroundings && typing->place.surroundings->wants_number &&
	    found->value->type->kind != TYPE_ARRAY)
		found = operand_new(typing, (struct operand){ variants_number(typing, found),
							      .is_carried = true })
				?: found;
	if (found) {
		set_value(typing, field, found);
		return;
	}
	field->type = root == bare ? NULL : g_strdup(root->text);
	expression_point_at(typing->expression, typing->failed_at == bare ? root : typing->failed_at ?: root, &error);
	if (bare->kind == TERM_NAME || typing->place.surroundings)
		field->problem = g_strdup(error->message);
	else
		field->problem =
			g_strdup_printf("cannot record '%s': %s", field->text, error->message);
}

struct field *typing_field(const struct typing_place *place, const struct expression *expression)
{
	g_autoptr(expression) again = typing_parse_again(place, expression);
	g_autoptr(GPtrArray) operands = operand_array();
	struct typing typing = { *place, again ?: expression, .operands = operands };
	struct field *field = g_new0(struct field, 1);

	set_expression(&typing, field, typing.expression->root);
	field->is_yet_unknown = typing.needs_return && place->site->role == SITE_DEPARTURE;
	return field;
}

struct field *typing_variable(const struct typing_place *place, const char *name,
			      const struct value *value, bool is_carried)
{
	struct field *field = g_new0(struct field, 1);

	field->text = g_strdup(name);
	set_value(&(struct typing){ .place = *place }, field,
		  &(struct operand){ (struct value *)value, .is_carried = is_carried });
	return field;
}

static void add_to(struct value **all, const struct value *test)
{
	*all = arithmetic_truth(value_operate(OP_BOTH, *all ?: value_constant(1), value_ref(test)));
}

static bool add_conjuncts(struct typing *typing, const struct term *term,
			  struct typed_condition *condition, GError **error)
{
	term = expression_ungrouped(term);
	if (term->kind == TERM_BINARY && term->operator_kind == OPERATOR_BOTH)
		return add_conjuncts(typing, term->operands[0], condition, error) &&
		       add_conjuncts(typing, term->operands[1], condition, error);
	typing->place.surroundings->lacks_name = false;

	g_autoptr(value) test = terms_truth(typing, term, error);

	if (!test) {
		expression_point_at(typing->expression, typing->failed_at ?: term, error);
		return false;
	}
	add_to(&condition->whole, test);
	if (!typing->place.surroundings->lacks_name)
		add_to(&condition->general, test);
	return true;
}

bool typing_add_condition(const struct typing_place *place, const struct expression *expression,
			  struct typed_condition *condition, GError **error)
{
	g_autoptr(expression) again = typing_parse_again(place, expression);
	g_autoptr(GPtrArray) operands = operand_array();
	struct typing typing = { *place, again ?: expression, operands, .is_condition = true };

	return add_conjuncts(&typing, typing.expression->root, condition, error);
}

bool typing_names_variable(const struct site *site, const struct expression *expression,
			   GHashTable *field_names)
{
	for (guint i = 0; i < expression->nodes->len; i++) {
		const struct term *term = expression->nodes->pdata[i];

		if (term->kind != TERM_NAME || names_is_builtin(term->text) ||
		    g_hash_table_contains(field_names, term->text))
			continue;

		g_autoptr(value) variable = variable_find(site, term->text, NULL);

		if (variable)
			return true;
	}
	return false;
}
