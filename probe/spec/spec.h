/* What the user asked for, parsed. It prints back to a text that means the same. */
#pragma once

#include "probe/spec/argument.h"

#define SPEC_MAX_LENGTH 16384

enum spec_kind {
	SPEC_NAME, /* a function or a source file: only the binary can tell */
	SPEC_ADDRESS,
	SPEC_MARKER, /* an SDT marker, or a saved probe */
};

#define SPEC_SPAN_KEY "key"

enum spec_part {
	PART_WHOLE,
	PART_LINE,
	PART_OFFSET,
	PART_RETURN,
	PART_PATTERN,
};

struct spec {
	char *group, *event; /* NULL unless given */
	enum spec_kind kind;
	char *name;
	char *file; /* after `@`, or NULL */
	char *provider; /* of a marker, as typed: `sdt_shop`. May be NULL */
	uint64_t address;
	enum spec_part part;
	uint64_t number; /* the line, or the offset */
	unsigned last_line; /* of LINES; UINT_MAX when it is open */
	char *pattern;
	GPtrArray *arguments; /* of struct argument */
	bool is_of_span; /* so that its field SPEC_SPAN_KEY is what pairs the hits */
};

struct spec *spec_parse(const char *text, GError **error);
/* What -L takes. */
struct spec *spec_parse_lines(const char *text, GError **error);
/* One without a point, from what follows that. */
struct spec *spec_parse_arguments(const char *text, GError **error);
/* `name%return` and these arguments, whatever characters the name has. */
struct spec *spec_of_return(const char *name, const char *arguments);
void spec_free(struct spec *spec);
typedef struct spec spec;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(spec, spec_free)

/* By its ending alone: only the binary can tell for certain. */
bool spec_looks_like_file(const char *name);

/* Without the event's name and the arguments. */
char *spec_format_point(const struct spec *spec);
char *spec_format(const struct spec *spec);
