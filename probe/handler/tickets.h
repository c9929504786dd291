/* The kernel's side of plan/ticket.h: a hash map from a site, a stack and readings to a ticket. */
#pragma once

#include "probe/bpf/reads.h"
#include "probe/plan/ticket.h"

/* 0 if the site has no tickets to share. */
unsigned tickets_key_size(const struct reader *site, const struct ticket_key *key);
/* After the site's reads and its walk. Puts the ticket in the header, or goes to `unknown`. */
void tickets_emit_find(const struct emitter *emitter, const struct ticket_key *key, label unknown);
/* Puts one there that is for one use. */
void tickets_emit_draw(struct assembler *code, const struct environment *environment);
/* Tells probe that the ticket at `slot` of the stack is void, if it was for one use. */
void tickets_emit_return(struct assembler *code, const struct environment *environment, int slot);

/* What the program has looked a recorded hit up by. NULL if that was nothing. */
GBytes *tickets_key_of(const struct environment *environment, const struct reader *site,
		       const struct ticket_key *key, const struct record *record,
		       const struct reading *readings);
void tickets_enter(const struct environment *environment, GBytes *key, uint32_t ticket);
