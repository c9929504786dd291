#include "probe/view/backtrace.h"

#include "probe/hit/hit_value.h"

#include <inttypes.h>
#include <string.h>

static const struct frame *frame_at(const struct stack *stack, guint position)
{
	return &g_array_index(stack->frames, struct frame, position);
}

static void append_escaped(GString *out, const char *before, const char *text)
{
	g_string_append(out, before);
	hit_value_escape(out, text, strlen(text));
}

static void append_symbol(GString *out, const struct frame *frame)
{
	if (frame->symbol) {
		append_escaped(out, "\t", frame->symbol);
		g_string_append_printf(out, "+%" PRIu64, frame->offset);
	} else {
		append_escaped(out, "\t", frame->function ?: "<unresolved>");
		g_string_append_printf(out, " at 0x%" PRIx64, frame->offset ?: frame->address);
	}
}

static void append_frame(GString *out, const struct frame *frame, bool with_source)
{
	if (frame->is_inlined)
		append_escaped(out, "\t", frame->function ?: "<unresolved>");
	else
		append_symbol(out, frame);
	if (with_source && frame->file) {
		append_escaped(out, " at ", frame->file);
		g_string_append_printf(out, ":%u", frame->line);
	}
	if (frame->is_inlined)
		g_string_append(out, " (inlined)");
	else if (frame->binary)
		append_escaped(out, " in ", frame->binary);
	g_string_append_c(out, '\n');
}

/* Scripts read `SYMBOL+OFFSET in BINARY` from each line, which an inlined call does not have. */
void backtrace_append_text(GString *out, const struct stack *stack, bool with_source)
{
	for (guint i = 0; i < stack->frames->len; i++)
		if (with_source || !frame_at(stack, i)->is_inlined)
			append_frame(out, frame_at(stack, i), with_source);
	if (stack->is_cut)
		g_string_append(out, "\t... (cut short)\n");
}

json_object *backtrace_frame_json(const struct frame *frame)
{
	json_object *object = json_object_new_object();

	json_add_hex(object, "address", frame->address);
	json_add_text(object, "function", frame->function ?: "<unresolved>");
	json_add_int(object, "offset", (int64_t)frame->offset);
	json_add_text(object, "binary", frame->binary);
	json_add_text(object, "symbol", frame->symbol);
	json_add_text(object, "file", frame->file);
	json_object_object_add(object, "line",
			       frame->line ? json_object_new_uint64(frame->line) : NULL);
	json_add_bool(object, "inlined", frame->is_inlined);
	return object;
}

json_object *backtrace_json(const struct stack *stack)
{
	json_object *frames = json_object_new_array();

	for (guint i = 0; i < stack->frames->len; i++)
		json_object_array_add(frames, backtrace_frame_json(frame_at(stack, i)));
	return frames;
}

void backtrace_append_place(GString *out, const struct frame *frame)
{
	if (frame->file && frame->function) {
		g_autofree char *file = g_path_get_basename(frame->file);

		append_escaped(out, " at ", frame->function);
		append_escaped(out, " (", file);
		g_string_append_printf(out, ":%u)", frame->line);
		return;
	}
	if (frame->symbol) {
		append_escaped(out, " at ", frame->symbol);
		g_string_append_printf(out, "+%" PRIu64, frame->offset);
	} else {
		g_string_append_printf(out, " at 0x%" PRIx64, frame->offset ?: frame->address);
	}
	if (frame->binary)
		append_escaped(out, " in ", frame->binary);
}

/* The format has no quoting, and a Rust type such as `[u8; 4]` holds its separator. */
static void append_folded_name(GString *out, const char *name)
{
	for (const char *end; (end = strchr(name, ';')); name = end + 1) {
		hit_value_escape(out, name, end - name);
		g_string_append(out, "\\x3b");
	}
	append_escaped(out, "", name);
}

/* Code without a name goes by its file, `[libz.so.1]`, as in the tools that fold perf's stacks. */
static void append_folded_frame(GString *out, const struct frame *frame)
{
	const char *file = frame->binary ?: "unknown", *slash = strrchr(file, '/');

	if (frame->function || *file == '[') {
		append_folded_name(out, frame->function ?: file);
		return;
	}
	g_string_append_c(out, '[');
	append_folded_name(out, slash ? slash + 1 : file);
	g_string_append_c(out, ']');
}

void backtrace_append_folded(GString *out, const struct stack *stack)
{
	bool lacks_root = stack->is_cut || !stack->frames->len;

	if (lacks_root)
		g_string_append(out, "[cut short]");
	for (guint left = stack->frames->len; left--;) {
		if (lacks_root || left + 1 < stack->frames->len)
			g_string_append_c(out, ';');
		append_folded_frame(out, frame_at(stack, left));
	}
}
