/*
 * A call that has jumped to unknown code still comes back to its caller, and can be seen there:
 *
 *     f:      jmp *%rax    SITE_DEPARTURE: if the return address is a landing, it makes a note.
 *                          Else it is the last that is seen of the call, and gives its hit
 *     caller: test %edi,%edi
 *             je 1f        SITE_APPROACH
 *             call f       SITE_APPROACH
 *     1:      mov %eax,%ebx    SITE_LANDING: it is f that has returned, if there is a note to take
 *
 * A call that an exception or longjmp() ends leaves its note behind. So each way to the landing
 * from within the caller drops any note that is there, and the landing finds only true ones.
 */
#pragma once

#include "dwarf/sites/site.h"

struct landings_query {
	GHashTable *callers; /* the struct function to look in; NULL for all */
	uint64_t room; /* for how many more landings; it is counted down */
};

/*
 * Appends the landings and approaches of each function that has a departure among `sites`: after
 * its direct calls, and after those of the functions that jump to it. A place that takes no probe
 * is left out.
 */
void landings_add_sites(GPtrArray *sites, struct landings_query *query);
/*
 * Appends one more landing for each such function, which has no place yet. It stands for those that
 * a trace may learn of: see probe/plan/claim.h.
 */
void landings_add_unplaced(GPtrArray *sites);

/* A place that some call has been seen to return to. */
struct landing {
	GPtrArray *sites; /* its approaches, and last itself */
	uint64_t call; /* the address of the instruction */
	struct value *callee; /* see callee_of(); may be NULL */
};

/* False unless that follows a call, and all its sites take probes. It is to be cleared either way.
 */
bool landings_at(struct binary *binary, uint64_t address, struct landing *landing);
void landings_clear(struct landing *landing);
typedef struct landing landing;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(landing, landings_clear)
