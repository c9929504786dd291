#include "dwarf/arch/insn.h"

#include "dwarf/base/bisect.h"

#include <string.h>

int insn_position(const GArray *insns, uint64_t address)
{
	size_t position = bisect_array(insns, struct insn, address);

	return position < insns->len &&
			       g_array_index(insns, struct insn, position).address == address
		       ? (int)position
		       : -1;
}

bool insn_is_listed(const char *word, const char *list)
{
	while (list && *list) {
		const char *at = word;

		while (*at && *at == *list) {
			at++;
			list++;
		}
		if (*list == '*' || (!*at && (*list == ' ' || !*list)))
			return true;
		while (*list && *list++ != ' ')
			continue;
	}
	return false;
}

/* objdump puts its comments after `# ` for x86, and after `//` for aarch64. */
static bool starts_comment(const char *at)
{
	return (at[0] == '#' && at[1] == ' ') || (at[0] == '/' && at[1] == '/');
}

const char *insn_last_operand(const char *operands)
{
	const char *last = operands;
	unsigned depth = 0;

	for (const char *at = operands; *at && !starts_comment(at); at++) {
		depth += (*at == '(') - (*at == ')');
		if (*at == ',' && !depth)
			last = at + 1;
	}
	return last + strspn(last, " ");
}
