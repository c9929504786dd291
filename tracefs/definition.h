/* One line of dynamic_events, as a structure. Nothing else formats or parses such a line. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's limits. */
#define DEFINITION_MAX_NAME 63
#define DEFINITION_MAX_ARG_NAME 32
#define DEFINITION_MAX_ARG_TEXT 63
#define DEFINITION_MAX_ARGS 128
#define DEFINITION_MAX_ARRAY 64
#define DEFINITION_MAX_LINE 4094
#define DEFINITION_MAX_RECORD 3072
#define DEFINITION_MAX_ACTIVE 4096
#define DEFINITION_MAX_SYMBOL 511

enum event_kind {
	EVENT_UPROBE,
	EVENT_KPROBE,
	EVENT_FPROBE,
};

struct event_arg {
	char *name; /* NULL: the kernel calls it argN */
	char *fetch;
	char *type; /* NULL: the kernel's default */
};

struct event_def {
	enum event_kind kind;
	bool is_return;
	bool on_tracepoint; /* an fprobe whose `symbol` names a tracepoint */
	unsigned maxactive;
	char *group, *name;
	char *path; /* uprobes */
	char *module, *symbol; /* kernel probes; without a symbol, `offset` is an address */
	uint64_t offset;
	uint64_t semaphore; /* file offset of an SDT semaphore, or 0 */
	GPtrArray *args; /* of struct event_arg */
};

struct event_def *definition_new(enum event_kind kind);
struct event_def *definition_copy(const struct event_def *def);
void definition_free(struct event_def *def);
typedef struct event_def event_def;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(event_def, definition_free)

void definition_add_arg(struct event_def *def, const char *name, const char *fetch,
			const char *type);
/* True when the kernel lets the two be sites of one event: same kind, field names and types. */
bool definition_compatible(const struct event_def *a, const struct event_def *b);

/* Whether the kernel can parse this path in a line. */
bool definition_path_is_plain(const char *path);
/* Whether the kernel keeps this field name for itself, as it does `common_pid`. */
bool definition_name_is_reserved(const char *name);
/* Checks an argument against the fetch grammar and the limits, for this kind of probe. */
bool definition_check_arg(const struct event_def *def, const struct event_arg *arg, GError **error);
/* Checks everything but the path's spelling. What passes cannot be more than one definition. */
bool definition_check(const struct event_def *def, GError **error);

/* `p:group/name /path:0x1260 depth=%si:s32`, `r:group/name module:symbol+0`. No newline. */
char *definition_format(const struct event_def *def);
/* The place alone: `/path:0x1260`, `module:symbol+0`. */
char *definition_format_place(const struct event_def *def);
/* Reads a line's structure, as written or as the kernel lists it. It does not check the parts. */
struct event_def *definition_parse(const char *line, GError **error);
