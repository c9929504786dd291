/*
 * /run/probe, which holds the state, and the links that stand in for paths that the kernel cannot
 * parse or that do not lead to the file from here.
 */
#pragma once

#include "probe/plan/plan.h"
#include "tracefs/events.h"

/* Whether the folder exists and is this user's alone. Nothing in any other is believed. */
bool rundir_is_trusted(void);
bool rundir_create(GError **error);

bool rundir_link(const char *link, const char *target, GError **error);
/* The path that a link stands in for, if it is one of these and that path will last. Or NULL. */
char *rundir_link_target(const char *link);
/* Removes the links that no probe uses, and the half-written files of killed commands. */
void rundir_tidy(const struct event_list *listed);
