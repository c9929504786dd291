/* The header of a line table: its directories and files, and how to run its program. */
#pragma once

#include "dwarf/read/form.h"
#include "dwarf/read/sections.h"

#define LINEHEADER_MAX_FILES (1U << 20)

struct lineheader_path {
	const char *name; /* NULL for number 0 before DWARF 5 */
	uint64_t directory;
};

struct lineheader {
	struct form_sizes sizes;
	uint8_t instruction_size;
	bool starts_as_statement;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts; /* of the opcodes from 1 on */
	GArray *directories, *files; /* of struct lineheader_path, by number */
	struct cursor program;
};

void lineheader_init(struct lineheader *header);
void lineheader_clear(struct lineheader *header);
/* Can be called again for another table. `alt` is the dwz companion, or NULL. */
bool lineheader_read(struct lineheader *header, const struct sections *sections,
		     const struct sections *alt, uint64_t offset);
