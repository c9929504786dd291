/*
 * A tracefs instance of a command's own. Its name is also the group of the command's events.
 *
 * The kernel does not remove an instance while one of its files is open, and its owner keeps one
 * open. So one that can be removed has lost its owner, whichever PID namespace that was in.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct instance;

/* Call it with the lock held, or a sweep may take the instance before it is open. */
struct instance *instance_create(GError **error);
/* Disables all that is enabled in it. The caller must have closed the files that it opened. */
void instance_remove(struct instance *instance);
typedef struct instance instance;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(instance, instance_remove)

const char *instance_name(const struct instance *instance);
/* The name of a file in the instance called `name`, or for "" at the top, for tracefile.h. */
char *instance_file(const char *name, const char *file);
char *instance_event_file(const char *name, const char *group, const char *event, const char *file);
bool instance_write(const struct instance *instance, const char *file, const char *text,
		    GError **error);
/* Of one of the events in the instance's own group, or for an `event` of "", of them all. */
bool instance_write_event(const struct instance *instance, const char *event, const char *file,
			  const char *text, GError **error);
/* Records only the threads in `pids`, of int, and those that they start. Calls add up. */
bool instance_follow(const struct instance *instance, const GArray *pids, GError **error);
/* Records all but this thread. */
bool instance_ignore(const struct instance *instance, int pid, GError **error);

/* The process that named a private instance or group, or 0 for any other name. */
int instance_owner(const char *name);
bool instance_exists(const char *name);
/* Removes the private instances whose owners have ended. */
void instance_sweep(void);
