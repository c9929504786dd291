#include "dwarf/lookup/unit_line.h"

#include "dwarf/base/bisect.h"

#define MAX_SPANS (1U << 22)

struct span {
	Dwarf_Addr start, end;
	Dwarf_CU *unit;
};

/* From the units themselves, since clang writes no .debug_aranges. */
static void *read_spans(struct binary *binary)
{
	g_autoptr(GArray) units = index_units(debuginfo_index(binary->debuginfo));
	GArray *spans = g_array_new(false, false, sizeof(struct span));
	Dwarf_Addr base;
	Dwarf_Die root;

	for (guint i = 0; i < units->len; i++) {
		if (!debuginfo_die(binary->debuginfo, g_array_index(units, die_ref, i), &root))
			continue;

		struct span span = { .unit = root.cu };

		for (ptrdiff_t next = 0;
		     spans->len < MAX_SPANS &&
		     (next = dwarf_ranges(&root, next, &base, &span.start, &span.end)) > 0;)
			if (span.start < span.end &&
			    elffile_is_code(binary_layout(binary), span.start))
				g_array_append_val(spans, span);
	}
	g_array_sort(spans, bisect_compare);
	return spans;
}

static struct linetab *table_at(struct binary *binary, uint64_t address)
{
	const GArray *spans = binary_part(binary, read_spans, (GDestroyNotify)g_array_unref);
	size_t after = bisect_array(spans, struct span, address + 1);
	const struct span *span = after ? &g_array_index(spans, struct span, after - 1) : NULL;

	return span && address < span->end ? debuginfo_lines(binary->debuginfo, span->unit) : NULL;
}

const struct source_file *unit_line_at(struct binary *binary, uint64_t address, unsigned *line)
{
	struct linetab *table = binary_debuginfo(binary, NULL) ? table_at(binary, address) : NULL;
	size_t count = 0;
	const struct line_row *rows = table ? linetab_rows(table, &count) : NULL;
	size_t after = rows ? bisect(rows, count, sizeof(*rows), address + 1) : 0;

	if (!after || rows[after - 1].end_sequence)
		return NULL;
	*line = rows[after - 1].line;
	return linetab_file(table, rows[after - 1].file);
}
