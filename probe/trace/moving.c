#include "probe/trace/moving.h"

#include "probe/base/report.h"
#include "probe/handler/program.h"
#include "probe/resolve/pages.h"

#include <inttypes.h>

struct reader moving_reader(const struct capture *capture, const struct shortcut *shortcut)
{
	struct reader reader = *capture->reader;

	reader.where.address = shortcut->address;
	reader.shortcut = shortcut;
	return reader;
}

/* True for a register that the user has named, which may be one that only the site itself has. */
static bool collect_register(const struct value *node, const void *needed)
{
	if (node->kind == VALUE_REGISTER && node->number < SHORTCUT_REGISTERS)
		*(uint32_t *)needed |= 1U << node->number;
	return node->kind == VALUE_KERNEL_NAME;
}

/* A stack is unwound from where the probe is, which takes rules that are true at any instruction.
 */
static bool can_move(const struct capture *capture, uint32_t *needed)
{
	const struct site *site = capture->site ? capture->site->site : NULL;

	if (!site || read_any_needs_vectors(capture->reader) ||
	    read_any_node(capture->reader, collect_register, needed) ||
	    !pages_are_all_run(capture->resolution->located.target))
		return false;
	if (!capture->has_stack)
		return true;
	if (function_language(site->function)->moves_stacks)
		*needed |= 1U << site->binary->machine->go.goroutine;
	return site->binary->machine->has_cfi_in_epilogues && !site->landing;
}

/* Each read takes more steps there. */
static bool fits(const struct capture *capture, const GArray *shortcuts,
		 const struct environment *environment)
{
	for (guint i = 0; i < shortcuts->len; i++) {
		const struct shortcut *shortcut = &g_array_index(shortcuts, struct shortcut, i);
		struct reader reader = moving_reader(capture, shortcut);
		g_auto(assembler) code = assembler_new();

		for (guint j = 0; j < reader.reads->len; j++)
			if (!read_at(&reader, (int)j)->depth &&
			    !reads_emit(&(struct emitter){ &code, environment, .site = &reader },
					read_at(&reader, (int)j), j, NULL))
				return false;
		if (code.loop_steps || assembler_length(&code, environment->blinds_constants) >
					       program_max_insns(environment) / 8)
			return false;
	}
	return true;
}

static void report_move(const struct capture *capture)
{
	const struct site *site = capture->site->site;

	for (guint i = 0; i < capture->shortcuts->len; i++) {
		const struct shortcut *shortcut =
			&g_array_index(capture->shortcuts, struct shortcut, i);

		report_verbose("the site at 0x%" PRIx64 " is probed at 0x%" PRIx64
			       "%s, which costs less",
			       site->address, shortcut->address,
			       shortcut->condition ? ", a branch that may lead there" : "");
	}
}

/*
 * Past an entry, the kernel's return probe has replaced the return address. A pair does without it
 * if both its probes see the same. A tree needs it to tell whose call this is, also when the return
 * probe is another tracer's.
 */
static bool may_be_late(const struct capture *capture, bool has_return_probes)
{
	return !has_return_probes && !(capture->is_entry && capture->notes.gate);
}

void moving_plan(const GPtrArray *all, const GPtrArray *own, const struct environment *environment)
{
	g_autoptr(shortcuts) taken = shortcuts_new();
	bool has_return_probes = false;

	for (guint i = 0; i < all->len; i++) {
		const struct capture *capture = all->pdata[i];

		has_return_probes |= capture->site && capture->site->where.is_return &&
				     capture->site->where.binary->kind == BINARY_USER;
		if (capture->site && !capture_is_unplaced(capture))
			shortcuts_reserve(taken, capture->site->where.binary,
					  capture->site->where.address);
	}
	for (guint i = 0; i < own->len; i++) {
		struct capture *capture = own->pdata[i];
		uint32_t needed = 0;
		g_autoptr(GArray) found =
			can_move(capture, &needed)
				? shortcuts_find(taken, capture->site->site, needed,
						 may_be_late(capture, has_return_probes))
				: NULL;

		if (!found || !fits(capture, found, environment))
			continue;
		capture->shortcuts = g_steal_pointer(&found);
		report_move(capture);
	}
}
