/* One hit, with all that a view needs of it. Nothing here leads back to a binary or a site. */
#pragma once

#include "probe/hit/hit_value.h"
#include "probe/plan/exactness.h"
#include "probe/plan/tally.h"
#include "tracefs/record.h"

/* What the user knows as one event: the sites of one spec that share a name. */
struct shown_event {
	char *name;
	struct exactness exactness;
	bool is_incomplete; /* the kernel refused some of its sites */
	bool has_value, is_duration; /* that of --hist, at any of them */
};

/*
 * Its strings live as long as the process, and are NULL when they are not known. An inlined call
 * has the address, symbol, offset and binary of the frame that holds its code.
 */
struct frame {
	uint64_t address;
	const char *function; /* as the source names it */
	const char *symbol; /* which may be that of a clone or a part: `f.isra.0`, `f.cold` */
	uint64_t offset; /* from the symbol, or without one in the file */
	const char *binary;
	const char *file;
	unsigned line; /* 0 without a file */
	bool is_inlined; /* into the next frame */
	uint64_t linked_address; /* of its instruction, in `binary`; 0 if that is not known */
	uint64_t stack_pointer; /* of a program's frame; else 0 */
};

struct stack {
	GArray *frames; /* of struct frame, the innermost first */
	bool is_cut;
};

/* One call in a tree. */
struct shown_call {
	const char *function;
	struct exactness exactness;
	GArray *fields,
		*results; /* of struct hit_value; the second is NULL unless it has returned */
	bool is_result_bare; /* nothing says what type it has */
	bool is_in_kernel;
	bool has_jumped; /* to where its return is not seen */
	uint64_t start, end;
	uint64_t self; /* the time between those, less that of its calls */
	GPtrArray *calls; /* may be NULL */
	bool is_cut; /* it made more */
};

struct hit {
	const struct shown_event *event;
	struct exactness
		exactness; /* the event's, unless the trace has since had cause for doubt */
	struct record record; /* when and whose it is; without its data */
	uint64_t goroutine; /* its address, if the hit is paired by that; else 0 */
	/* Of struct hit_value. A summary has only keys, and those that the site lacks have no name.
	 */
	GArray *fields, *keys;
	bool is_undecided; /* --where cannot tell whether it passes. Only a summary gets such a hit
			    */
	bool is_pending; /* it has not ended, so its time is that of its beginning */
	bool is_tail_call; /* its call has left by a jump, and its return will not be seen */
	/* Where it stands for hits that were counted in the kernel: only their keys are known. */
	const struct tally *tally;
	unsigned bucket;
	struct stack stack; /* without frames unless they were asked for */
	GArray *writer; /* of struct frame, at a watchpoint: first that of the instruction; or NULL
			 */
	struct shown_call *call; /* where it stands for a whole tree */
	const char *tree_doubt; /* why that may lack calls, or have another's; or NULL */
	/* These tie the samples of a profile to their calls. Trees are numbered from 1. */
	uint64_t tree; /* that it is, or that it came in */
	uint64_t outer_tree; /* of a tree: one that seemed to be under way around it; or 0 */
	bool is_left_out; /* a tree that fails --where or has lost hits; a hit that is in none */
};

/* Copies the origin from `record`. */
struct hit *hit_new(const struct shown_event *event, const struct record *record);
void hit_free(struct hit *hit);
typedef struct hit hit;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hit, hit_free)
/* For `calls`. */
GPtrArray *hit_call_array(void);
