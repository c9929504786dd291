/*
 * A cheaper place for a uprobe. The kernel emulates a few instructions, and steps over any other,
 * which takes a second trap and four times as long. So a trace probes an emulated instruction that
 * runs exactly when the site does, and works out from there what the registers are at the site:
 *
 *     f:  endbr64                  the entry
 *         push %rbx                its probe: nothing has changed yet
 *         ...
 *         jne  1f                  the return's probe, if the flags say that this is not taken.
 *         mov  %ebx,%eax           Here the result is %ebx, and the return address is at 8(%rsp)
 *         pop  %rbx
 *         ret                      the return
 *
 * An entry that has no such place is probed on the calls of its function, if all are known. So are
 * its returns, after those calls. That also spares the probes which follow a tail call, and fire
 * for everybody else's calls of the callee:
 *
 *         je   1f                  SHORTCUT_BYPASS, if it is taken: what lands next is no return
 *         call f
 *     1:  mov  %eax,%edi           the landing
 *         call g                   its probe, which is SHORTCUT_SHARED
 *
 * The instructions in between cannot fault, block or loop, so a call that crashes is still seen to
 * begin, and never to return. Nor is another site among them, so hits keep their order.
 */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

#define SHORTCUT_REGISTERS 32

enum shortcut_kind {
	SHORTCUT_PLAIN,
	SHORTCUT_SHARED, /* a landing that control also comes to without a call of the function */
	SHORTCUT_BYPASS, /* the start of such a way, or of one that may be */
};

/* Its trees are of the registers at `address`. */
struct shortcut {
	uint64_t address;
	enum shortcut_kind kind;
	uint64_t return_address; /* that the site has on the stack, if the probe is in a caller; or
				    0 */
	struct value *condition; /* not 0 if control goes on to the site; NULL if it always does */
	struct value
		*registers[SHORTCUT_REGISTERS]; /* each needed one at the site; NULL if the same */
};

/* The sites of one trace. */
struct shortcuts;

struct shortcuts *shortcuts_new(void);
void shortcuts_free(struct shortcuts *all);
typedef struct shortcuts shortcuts;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(shortcuts, shortcuts_free)

bool shortcuts_is_emulated(struct binary *binary, uint64_t address);
/* For each site, before any is moved. */
void shortcuts_reserve(struct shortcuts *all, struct binary *binary, uint64_t address);
/*
 * Of struct shortcut: one for each way to the site. NULL if it is best where it is. `needed` has a
 * bit for each register. Unless it `may_be_late`, the probe is not put after the site.
 */
GArray *shortcuts_find(struct shortcuts *all, const struct site *site, uint32_t needed,
		       bool may_be_late);

/* What it takes for landings to cost less than the sites that they would stand for. */
struct shortcuts_limits {
	unsigned bypasses; /* at most */
	double stepped; /* a smaller share of the landings than this */
};

/*
 * Likewise, one set for all the `sites` that watch the calls of one function end. It gives the
 * registers of the first, which is a return instruction.
 */
GArray *shortcuts_find_landings(struct shortcuts *all, const GPtrArray *sites, uint32_t needed,
				struct shortcuts_limits limits);
