/* The probes that --cache saves: a plan for each build-id, in $XDG_DATA_HOME/probe/saved. */
#pragma once

#include "probe/resolve/target.h"
#include "probe/spec/spec.h"

/* The files, each with the probes of one build. */
GPtrArray *saved_paths(void);
/* Empty when nothing is saved. A file that cannot be read is an error, and so is never overwritten.
 */
GPtrArray *saved_read(const char *path, GError **error);
/* Take the lock first, which is held until the process ends. */
bool saved_write(const char *path, const GPtrArray *events, GError **error);
bool saved_lock(GError **error);

/* Fails if one of the events could not be saved, which is known before it is added. */
bool saved_check(const GPtrArray *events, GError **error);
/* An event replaces those that were saved with its spec or under its name. */
bool saved_store(const GPtrArray *events, GError **error);

/*
 * For a request that could not be resolved, because of `cause`: adds to the plan what was saved for
 * the target as `%name`, or with this very spec. If nothing was, that is the error.
 */
bool saved_replay(struct targets *targets, const struct request *request, struct plan *plan,
		  const GError *cause, GError **error);
