/* How one field of --trace is put together from what the kernel fetched at one site. */
#pragma once

#include "probe/trace/formula.h"
#include "probe/trace/hit_value.h"

/* Of a string that has a length in place of a final NUL, or of an array of characters. */
#define DECODER_MAX_TEXT 128
#define DECODER_MAX_DEPTH 16
#define DECODER_MAX_PARTS 1024

enum text_source {
	TEXT_STRING, /* the kernel's: element `index` of argument `arg` */
	TEXT_CHARACTERS, /* `parts`, up to a NUL */
	TEXT_COUNTED, /* `number` of `parts` */
};

struct decoder {
	char *name;
	enum hit_value_kind kind;
	unsigned size; /* of a number */
	const struct formula *number; /* of a kernel's string, only whether its address was read */
	struct type *enumeration;
	bool is_kernel_symbol;
	enum text_source source;
	int arg;
	unsigned index;
	GPtrArray *parts; /* of struct decoder */
	bool is_cut; /* there is more than `parts` has room for */
};

GPtrArray *decoder_array(void);
void decoder_free(struct decoder *shape);
typedef struct decoder decoder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(decoder, decoder_free)

/* Shows a typed value as its type suggests. A struct or an array is cut where the room ends. */
struct decoder *decoder_of_value(struct leaves *leaves, const struct value *value, GError **error);
/* Shows what the kernel fetches for `arg` as its type says. */
struct decoder *decoder_of_arg(struct leaves *leaves, const struct event_arg *arg, GError **error);
/* Go's string, or Rust's &str, String or Box<str>. */
bool decoder_is_counted_text(const struct machine *machine, const struct value *value);

/* `path` is a field's name, and then `.member` any number of times. NULL if there is none. */
const struct decoder *decoder_find(const GPtrArray *fields, const char *path);
void decoder_read(const struct decoder *shape, const struct sample *sample,
		  struct hit_value *value);
