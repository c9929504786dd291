#include "dwarf/types/diepassing.h"

#include <string.h>

static bool may_refer_to(Dwarf_Die *parameter, const char *class_name)
{
	Dwarf_Die type, referent;

	if (!die_follow(parameter, DW_AT_type, &type) || dwarf_peel_type(&type, &type) ||
	    (dwarf_tag(&type) != DW_TAG_reference_type &&
	     dwarf_tag(&type) != DW_TAG_rvalue_reference_type))
		return false;
	return !die_follow(&type, DW_AT_type, &referent) || dwarf_peel_type(&referent, &referent) ||
	       dwarf_hasattr(&referent, DW_AT_signature) ||
	       g_strcmp0(die_name(&referent), class_name) == 0;
}

/* An instance of a template is never a copy constructor. */
static bool may_copy(Dwarf_Die *constructor, const char *class_name)
{
	if (dwarf_hasattr(constructor, DW_AT_defaulted) || strchr(die_name(constructor), '<'))
		return false;
	die_for_each_child(child, constructor)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    !die_flag(&child, DW_AT_artificial))
			return may_refer_to(&child, class_name);
	return false;
}

enum type_passing diepassing_of(Dwarf_Die *die)
{
	const char *name = die_name(die);
	enum type_passing passing = PASSING_PLAIN;

	if (dwarf_hasattr(die, DW_AT_calling_convention))
		return die_number(die, DW_AT_calling_convention) == DW_CC_pass_by_reference
			       ? PASSING_BY_ADDRESS
			       : PASSING_PLAIN;
	/* gcc does not say. A destructor or a vtable decides it, and a copy constructor might. */
	die_for_each_child(child, die) {
		const char *part = die_name(&child) ?: "";

		if (g_str_has_prefix(part, "_vptr") ||
		    (part[0] == '~' && !dwarf_hasattr(&child, DW_AT_defaulted)))
			return PASSING_BY_ADDRESS;
		if (dwarf_tag(&child) == DW_TAG_subprogram && *part && name &&
		    g_str_has_prefix(name, part) && may_copy(&child, name))
			passing = PASSING_UNKNOWN;
	}
	return passing;
}
