/* The kernel's error_log, the only place where it says why it refused a write. Never cleared. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct errlog_entry {
	char *reason; /* as a lower-case sentence */
	char *word; /* of the command, that the kernel points at */
	unsigned word_index;
};

void errlog_entry_clear(struct errlog_entry *entry);
typedef struct errlog_entry errlog_entry;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(errlog_entry, errlog_entry_clear)

/* Finds the last entry of `log` that is about `command`. */
bool errlog_parse(const char *log, const char *command, struct errlog_entry *entry);
/* The same, in the kernel's own log. */
bool errlog_find(const char *command, struct errlog_entry *entry);
