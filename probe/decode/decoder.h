/* How one field of a trace is taken apart into reads, and put together from their readings. */
#pragma once

#include "probe/decode/codemap.h"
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
	/* `tree`, whose inputs are `parts`; or whose loads are of the run that it is an element of.
	 */
	DECODE_COMPUTED,
	DECODE_WIDE, /* an integer of 128 bits, whose low and high halves are `parts` */
	DECODE_PARTNER, /* value `read` of those that the other probe of the call has lent */
	DECODE_LENT, /* value `read` of those that an earlier hit at another place has offered */
	DECODE_PARTS, /* a struct or an array, of `parts` */
	DECODE_CHARACTERS, /* the numbers of `parts`, up to a NUL */
	DECODE_RUN, /* the bytes of `read` are elements of `size` bytes, each like `parts[0]` */
	DECODE_TEXT, /* the bytes of `read` */
	DECODE_TEXT_TO_NUL,
	DECODE_WIDE_TEXT, /* the bytes of `parts`, in units of `size` */
	DECODE_WIDE_TEXT_TO_NUL, /* or to `number` units, unless that is 0 */
	DECODE_HEX_DIGITS,
	DECODE_DESCRIBED, /* the bytes of `read`, as the display of `type` has them */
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
	struct value *origin; /* of one that is lent: what it was made from */
	GPtrArray *parts; /* of struct decoder */
	struct type *type; /* of a number; it says how that is shown. May be NULL */
	bool is_bare_word; /* nothing says what it is, or how many of its bits count */
	const struct printfmt *format; /* of a tracepoint's field under --pretty; else NULL */
	bool is_cut; /* there is more than it reads */

	/* Mostly as in struct pretty. */
	const char *title;
	const struct notation *notation;
	const struct reader *reader; /* of DECODE_EACH */
	struct decoder *key; /* also of a program's symbol: how far `binary` has been moved */
	struct binary *binary;
	uint64_t number;
	bool is_default, is_optional;
	char *(*describe)(struct type *context, uint64_t number);
	struct type *context;
};

GPtrArray *decoder_array(void);
void decoder_free(struct decoder *decoder);
typedef struct decoder decoder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(decoder, decoder_free)

struct decoding {
	struct reader *reader;
	bool is_pretty; /* as the language of each part shows that */
	bool is_brief; /* with fewer elements */
	bool is_hidden; /* it is no field of the user's, and shares their reads */
	/* Has the other probe of the call record a VALUE_PARTNER's object. May be NULL. */
	struct decoder *(*lend)(const struct decoding *decoding, const struct value *object,
				GError **error);
	void *context;
	bool spares_vectors; /* which take long to read, and would falsify the times of calls */
};

/* Shows a typed value as its type says. A struct or an array is cut where the room ends. */
struct decoder *decoder_of(const struct decoding *decoding, const struct value *value,
			   GError **error);
/* A DECODE_COMPUTED with an input for each variable and text, so that they can be tested apart. */
struct decoder *decoder_of_condition(const struct decoding *decoding, const struct value *truth,
				     GError **error);
/* For a field that has no value at this site. */
struct decoder *decoder_of_unknown(void);
/* For `lend`. */
struct decoder *decoder_of_lent(int position, struct type *type);
/* Whether the value is one text, whose length shows only at the hit. */
bool decoder_is_text(const struct machine *machine, const struct value *value);
/* Whether `test` holds for it or any decoder within it. */
bool decoder_any(const struct decoder *decoder,
		 bool (*test)(const struct decoder *part, void *data), void *data);
/* Whether they make the same of the same readings, wherever those are. Either may be NULL. */
bool decoder_equal(const struct decoder *a, const struct decoder *b);
bool decoder_all_equal(const GPtrArray *a, const GPtrArray *b);
/* Whether it is text, and all of that is in its one read. */
bool decoder_is_one_text(const struct decoder *decoder);
bool decoder_has_own_read(const struct decoder *decoder);
/* Appends to `reads`, of int, those that it needs and that are not there yet. It may be NULL. */
void decoder_collect_reads(const struct decoder *decoder, GArray *reads);
/* Whether it shows an address of a program by its name. */
bool decoder_names_address(const struct decoder *decoder);

/* What one hit has. The arrays are of struct hit_value. */
struct decoder_source {
	struct reading *readings; /* those of the bodies of loops get changed */
	const GArray *lent; /* NULL where the other probe's hit is not known */
	const GArray *offer; /* for DECODE_LENT; likewise */
	const GArray *inputs; /* those of a condition, if they were read before; else NULL */
	struct codemap *map; /* may be NULL */
	int process; /* by its number there */
	struct bytes element; /* private: of the run that is being read */
};

void decoder_read(const struct decoder *decoder, const struct decoder_source *source,
		  struct hit_value *value);
/* For decoder_read(). False for a fault. */
bool decoder_read_wide_text(const struct decoder *decoder, const struct decoder_source *source,
			    struct hit_value *value);
/* One value for each. For a NULL among them that has no name. */
GArray *decoder_read_all(const GPtrArray *decoders, const struct decoder_source *source);
/* Of a DECODE_NUMBER or DECODE_COMPUTED. */
enum outcome decoder_evaluate(const struct decoder *decoder, const struct decoder_source *source,
			      uint64_t *number);
