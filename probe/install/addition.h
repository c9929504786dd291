/* The adding half of a change. */
#pragma once

#include "probe/install/journal.h"

struct addition;

/*
 * Checks the definitions and the binaries of `plan->add`, chooses the path that the kernel is given
 * for each file, and notes the events in the journal. Changes nothing outside the two.
 */
struct addition *addition_prepare(struct plan *plan, struct journal *journal, GError **error);
void addition_free(struct addition *addition);
typedef struct addition addition;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addition, addition_free)

/*
 * Adds the events, and takes out of the plan the optional sites that the kernel does not allow.
 * `go_on` is asked before each write. After a failure the journal says what to undo.
 */
bool addition_perform(struct addition *addition, bool (*go_on)(GError **error), GError **error);
/* A descriptor of the very file that the probes were resolved against; or -1. */
int addition_open_file(const struct plan_binary *binary, GError **error);
