/* From a typed value to its decoder: the types of C here, and all others in decoder_pretty.c. */
#pragma once

#include "probe/decode/decoder.h"

/* An attempt to decode each element from its own bytes, so that all can be read at once. */
struct run {
	bool needs_reads; /* some part is elsewhere */
};

struct builder {
	const struct decoding *decoding;
	struct reader *reader;
	const struct machine *machine;
	bool is_pretty;
	bool is_operand; /* it is tested and not shown, so as much of a text is read as can be */
	unsigned depth, parts;
	unsigned walks, references, nesting; /* how many of these, and of tables, lead to it */
	struct read_guard guard;
	struct run *run; /* NULL unless the value is an element of one, at address 0 */
};

/* These return NULL on failure. The error completes "it ...". */

struct decoder *decoder_new(struct decoder decoder);
struct decoder *decoder_refuse(const char *reason, GError **error);
struct decoder *decoder_with_read(struct builder *builder, struct decoder decoder, struct read read,
				  GError **error);
/* For a value one level down. */
struct builder decoder_inner(const struct builder *builder);
/* Keeps the first reason why a part cannot be had. False when there is no room for more. */
bool decoder_add_part(struct builder *builder, struct decoder *whole, const struct pretty *shown,
		      GError **first_error);
/* Takes over both. It fails if a part failed and none can be had. */
struct decoder *decoder_finish(struct decoder *whole, GError *first_error, GError **error);

struct decoder *decoder_build(struct builder *builder, const struct value *value, GError **error);
/* Whatever its language would make of it. Its parts are still shown as the builder says. */
struct decoder *decoder_build_plain(struct builder *builder, const struct value *given,
				    GError **error);
struct decoder *decoder_build_pretty(struct builder *builder, const struct pretty *shown,
				     GError **error);
/* A slice whose elements each need reads of their own. */
struct decoder *decoder_build_each(struct builder *builder, const struct value *slice,
				   GError **error);
/* `number` is a decoder of the tree, but for its form. */
struct decoder *decoder_build_computed(struct builder *builder, struct decoder number,
				       const struct value *tree, GError **error);
struct decoder *decoder_build_wide_text(struct builder *builder, const struct value *slice,
					GError **error);
