/*
 * Keeps probe commands out of each other's way. The lock is on dynamic_events itself, so it holds
 * between containers that do not share /run, needs no file of its own, and dies with its holder.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum lock_mode {
	LOCK_TO_READ,
	LOCK_TO_CHANGE,
};

/*
 * Checks that tracefs can be used, and locks. `waiting` is called before a wait. A process may
 * take the lock again while it holds it, in the same mode or a weaker one.
 */
bool lock_take(enum lock_mode mode, void (*waiting)(void), GError **error);
void lock_release(void);
