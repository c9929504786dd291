/*
 * The hits that probe holds for later: the beginnings of spans, and whatever else has a ticket
 * (plan/ticket.h). They are found by that; or by their key, where probe itself pairs spans.
 */
#pragma once

#include "probe/capture/calltree.h"

struct beginning {
	const struct capture *capture;
	struct hit *hit; /* with no more than its origin, its stack and its tree */
	GArray *readings; /* of struct reading */
	GArray *lent, *offer; /* as its struct decoder_source had them; may be NULL */
	uint64_t stretch;
};

/* Takes over `hit`. */
struct beginning *beginnings_hold(const struct captured_hit *captured, struct hit *hit);
void beginnings_drop(struct beginning *beginning);
typedef struct beginning beginning;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(beginning, beginnings_drop)

struct beginnings;

struct beginnings *beginnings_new(void);
void beginnings_free(struct beginnings *all);

/* These take over the beginning. */
void beginnings_add(struct beginnings *all, uint64_t ticket, struct beginning *beginning);
/* A new ticket for `key`, which beginnings_can_share() has allowed. */
uint32_t beginnings_share(struct beginnings *all, GBytes *key, struct beginning *beginning);
/* False if the table is full, or the hit has failed to read its key. */
bool beginnings_open(struct beginnings *all, const struct captured_hit *hit,
		     struct beginning *held);

/* Whether `key` has no ticket yet, and there is one left. */
bool beginnings_can_share(const struct beginnings *all, GBytes *key);
/* NULL if there is none. */
struct beginning *beginnings_find(const struct beginnings *all, uint64_t ticket);
/* Drops the beginning if the ticket was for one use. */
void beginnings_return(struct beginnings *all, uint64_t ticket);
/* Hands over that of an end, or NULL. False if the hit has failed to read its key. */
bool beginnings_close(struct beginnings *all, const struct captured_hit *hit,
		      struct beginning **beginning);
/* Those that beginnings_open() has, and nothing has closed. They are borrowed. */
GPtrArray *beginnings_list(const struct beginnings *all);
