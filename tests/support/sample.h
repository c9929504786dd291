/* Builds a little-endian ELF file around exact DWARF bytes. Its code is at SAMPLE_CODE. */
#pragma once

#include "dwarf/binary/debuginfo.h"
#include "dwarf/read/sections.h"

#include <dwarf.h>

#define SAMPLE_CODE 0x1000
#define SAMPLE_CODE_SIZE 0x1000000

/* The abbreviations that every sample starts with. */
enum sample_code {
	SAMPLE_UNIT = 1, /* has children, and the line table at offset 0 if the sample has one */
	SAMPLE_FUNCTION, /* has children; string name, address, data1 size */
	SAMPLE_INLINED, /* ref4 origin, address, data1 size */
	SAMPLE_FIRST_FREE_CODE,
};

struct sample {
	GByteArray *sections[SECTION_COUNT];
	struct bytes markers; /* the contents of .note.stapsdt */
	uint16_t machine;
	bool compressed;
	uint64_t claimed_size; /* for the compression header of .debug_info, if not 0 */
};

void sample_init(struct sample *sample, bool has_lines);
void sample_clear(struct sample *sample);
typedef struct sample sample;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sample, sample_clear)

#define SAMPLE_PUT(array, ...)                                                                     \
	g_byte_array_append(array, (const uint8_t[]){ __VA_ARGS__ },                               \
			    sizeof((const uint8_t[]){ __VA_ARGS__ }))
void sample_put_number(GByteArray *array, uint64_t value, unsigned size);
void sample_put_string(GByteArray *array, const char *text);
/* Fills in the 32-bit length at `start`, to cover all that follows it. */
void sample_end_length(GByteArray *array, size_t start);

/* A DWARF 4 unit. Returns the offset that sample_end_unit() takes. */
size_t sample_begin_unit(struct sample *sample);
void sample_end_unit(struct sample *sample, size_t start);
/* Returns the DIE's offset. Its children follow, and a zero. */
size_t sample_begin_function(struct sample *sample, const char *name, uint64_t address);
/* A whole unit with one function. */
void sample_add_unit(struct sample *sample, const char *name, uint64_t address);

GBytes *sample_image(const struct sample *sample);
/* Overwrites the file in place. */
void sample_write(const struct sample *sample, const char *path);

struct sample_view {
	struct elffile *file;
	struct debuginfo *info; /* NULL when refused */
	GError *error;
};

struct sample_view sample_view(const struct sample *sample);
struct sample_view sample_view_file(const char *path);
void sample_view_clear(struct sample_view *view);
typedef struct sample_view view;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(view, sample_view_clear)
unsigned sample_count_functions(const struct sample_view *view, const char *key);
