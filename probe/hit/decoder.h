/* How one field of a trace is taken apart into reads, and put together from their readings. */
#pragma once

#include "probe/hit/hit_value.h"
#include "probe/plan/read.h"

/* Of an array whose length is its type's. */
#define DECODER_MAX_ELEMENTS 64
#define DECODER_MAX_CHARACTERS 128
#define DECODER_MAX_DEPTH 16
#define DECODER_MAX_PARTS 1024

enum decoder_form {
	DECODE_NONE, /* a member that cannot be had here */
	DECODE_NUMBER, /* of `read` */
	DECODE_COMPUTED, /* `tree`, over constants and the bytes of the run that it is an element of
			  */
	DECODE_PARTS, /* a struct or an array, of `parts` */
	DECODE_CHARACTERS, /* the numbers of `parts`, up to a NUL */
	DECODE_RUN, /* the bytes of `read` are elements of `size` bytes, each like `parts[0]` */
	DECODE_TEXT, /* the bytes of `read` */
	DECODE_TEXT_TO_NUL,
	DECODE_HEX_DIGITS,
	DECODE_EACH, /* `parts[0]`, for each element that `read` has come to */
	DECODE_CHOICE, /* that of `parts` whose `number` is what `key` gives, or else the default */
	DECODE_JOINED, /* one text, of `title` and the texts of `parts` */
	DECODE_NAME, /* the text that `describe` has for what `key` gives */
};

struct decoder {
	char *name;
	enum decoder_form form;
	enum hit_value_kind kind;
	unsigned size;
	int read;
	struct value *tree;
	GPtrArray *parts; /* of struct decoder */
	struct type *enumeration;
	bool is_kernel_symbol, is_duration;
	bool is_bare_word; /* nothing says what it is, or how many of its bits count */
	bool is_cut; /* there is more than it reads */

	/* Mostly as in struct pretty. */
	const char *title;
	const struct notation *notation;
	const struct reader *reader; /* of DECODE_EACH */
	struct decoder *key;
	uint64_t number;
	bool is_default, is_optional;
	bool is_chosen; /* it is within a DECODE_CHOICE, so its readings may mean nothing */
	char *(*describe)(struct type *context, uint64_t number);
	struct type *context;
};

GPtrArray *decoder_array(void);
void decoder_free(struct decoder *decoder);
typedef struct decoder decoder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(decoder, decoder_free)

/* Shows a typed value as its type says. A struct or an array is cut where the room ends. */
struct decoder *decoder_of(struct reader *reader, const struct value *value, GError **error);
/* The same for --pretty: as the language of each part shows that. A brief one has fewer elements.
 */
struct decoder *decoder_pretty(struct reader *reader, const struct value *value, bool is_brief,
			       GError **error);
/* For a field that has no value at this site. */
struct decoder *decoder_of_unknown(void);
/* Whether the value is one text, whose length shows only at the hit. */
bool decoder_is_text(const struct machine *machine, const struct value *value);
/* `path` is a field's name, and then `.member` any number of times. NULL if there is none. */
const struct decoder *decoder_find(const GPtrArray *fields, const char *path);

/* Changes the readings of the bodies of loops. */
void decoder_read(const struct decoder *decoder, struct reading *readings, struct hit_value *value);
