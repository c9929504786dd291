/* The events to add and to remove: what resolving produces, and what is printed or applied. */
#pragma once

#include "dwarf/elf/identity.h"
#include "dwarf/sites/return_method.h"
#include "tracefs/definition.h"

#define RUNDIR "/run/probe"
#define PLAN_LINKS RUNDIR "/links"

enum target_kind {
	TARGET_USER,
	TARGET_KERNEL,
	TARGET_MODULE,
};

/* The binary that an event is on. */
struct plan_binary {
	enum target_kind kind;
	char *path; /* as its users know it, so inside its container; NULL for a bare kernel */
	/* A path that reaches the inode from here, where `path` does not: /proc/PID/map_files/...
	 */
	char *reach;
	char *root; /* /proc/PID/root, when `path` is in another mount namespace */
	char *module;
	struct identity id;
	/* Noted when a probe is added, to judge it by later: see freshness.h. */
	char realm[64]; /* which namespace and folder `root` led to */
	uint32_t checksum; /* of a file without a build-id */
};

struct plan_site {
	struct event_def
		*def; /* its path is the binary's `path` until apply finds one that works */
	uint64_t address; /* in the ELF file; 0 when unknown */
	char *function; /* NULL when unknown */
	char *file; /* NULL when unknown */
	unsigned line;
	bool inlined;
	char *point; /* as -l shows it: `ship:6@orders.c`; NULL when unknown */
	/* Kernel sites: the distance from `_text`, which holds wherever the kernel is loaded. */
	bool has_text_offset;
	uint64_t text_offset;
	char *symbol; /* kernel sites: the symbol whose code holds it */
	/* May be left out, with a warning, where the kernel allows no probe. */
	bool optional;
};

enum event_state {
	EVENT_LIVE,
	EVENT_STALE, /* its file was replaced or removed */
	EVENT_UNSAFE, /* its file was overwritten in place */
};

/* Whether an event fires once for each call, or for each arrival at its line. */
struct exactness {
	bool is_known; /* not of an event from another tool, or from a plan that does not say */
	const char *why_not; /* NULL when it is exact; lives as long as the process */
};

struct plan_event {
	char *group, *name;
	char *stem; /* the name before any `_1` */
	char *spec; /* NULL for an event that someone else added */
	bool no_inlines;
	enum return_method returns;
	struct exactness exactness;
	char *asked_point, *asked_arguments; /* for "Added new event"; NULL unless just resolved */
	struct plan_binary binary;
	GPtrArray *sites; /* of struct plan_site */
	enum event_state state; /* of installed events */
	bool is_linked; /* a BPF link holds its uprobes, so tracefs is not told of it */
};

struct plan {
	GPtrArray *add, *remove; /* of struct plan_event */
	GPtrArray *warnings; /* of char *, for the command to print */
};

struct plan *plan_new(void);
void plan_free(struct plan *plan);
typedef struct plan plan;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plan, plan_free)

/* The same warning is kept once. */
void plan_warn(struct plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for any list of warnings. Takes over `warning`. */
void plan_add_warning(GPtrArray *warnings, char *warning);

void plan_binary_copy(struct plan_binary *to, const struct plan_binary *from);
void plan_binary_clear(struct plan_binary *binary);
/* The link that stands in for a path that the kernel cannot parse, whether or not it exists. */
char *plan_link_path(const struct plan_binary *binary);

/* Events are counted references, so that one can be both installed and in a plan. */
struct plan_event *plan_event_new(const struct plan_binary *binary);
struct plan_event *plan_event_ref(struct plan_event *event);
void plan_event_unref(struct plan_event *event);
typedef struct plan_event plan_event;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plan_event, plan_event_unref)
GPtrArray *plan_event_array(void);

/* Takes over `def`. */
struct plan_site *plan_site_new(struct event_def *def);
/* With the description of `site`. Takes over `def`. */
struct plan_site *plan_site_copy(const struct plan_site *site, struct event_def *def);
void plan_site_free(struct plan_site *site);
typedef struct plan_site plan_site;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plan_site, plan_site_free)
void plan_site_rename(struct plan_site *site, const char *group, const char *name);

/* Takes over `def`. */
struct plan_site *plan_event_add_site(struct plan_event *event, struct event_def *def);
/* Names the event and each of its definitions. */
void plan_event_rename(struct plan_event *event, const char *group, const char *name);
