/* One row of a line table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct line_row {
	uint64_t address;
	uint32_t line;
	uint32_t file;
	uint16_t column;
	uint16_t view; /* the row's rank among those at its address, as location views count */
	bool is_statement;
	bool prologue_end;
	bool end_sequence;
};
