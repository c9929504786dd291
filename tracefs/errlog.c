/*
 * An entry has three lines:
 *
 *	[   12.345678] trace_kprobe: error: Invalid register name
 *	  Command: p:probe/f vfs_read+0 a=%zz
 *	                                  ^
 */
#include "tracefs/errlog.h"

#include "tracefs/tracefile.h"

#include <string.h>

#define REASON_MARK ": error: "
#define COMMAND_MARK "  Command: "

void errlog_entry_clear(struct errlog_entry *entry)
{
	g_clear_pointer(&entry->reason, g_free);
	g_clear_pointer(&entry->word, g_free);
}

static char *as_sentence(const char *reason)
{
	char *sentence = g_strdup(reason);

	if (sentence[0] && g_ascii_islower(sentence[1]))
		sentence[0] = g_ascii_tolower(sentence[0]);
	if (g_str_has_suffix(sentence, "."))
		sentence[strlen(sentence) - 1] = '\0';
	return sentence;
}

static void find_word(const char *command, size_t column, struct errlog_entry *entry)
{
	const char *word = command;

	entry->word_index = 0;
	for (size_t i = 0; i < column && command[i]; i++)
		if (command[i] == ' ') {
			word = command + i + 1;
			entry->word_index++;
		}
	entry->word = g_strndup(word, strcspn(word, " "));
}

bool errlog_parse(const char *log, const char *command, struct errlog_entry *entry)
{
	g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
	g_autofree char *wanted = g_strconcat(COMMAND_MARK, command, NULL);

	for (guint end = g_strv_length(lines); end >= 3; end--) {
		const char *reason = strstr(lines[end - 3], REASON_MARK);
		size_t caret = strcspn(lines[end - 1], "^");

		if (!reason || strcmp(lines[end - 2], wanted) != 0)
			continue;
		entry->reason = as_sentence(reason + strlen(REASON_MARK));
		find_word(command, caret - MIN(caret, strlen(COMMAND_MARK)), entry);
		return true;
	}
	return false;
}

bool errlog_find(const char *command, struct errlog_entry *entry)
{
	g_autofree char *log = tracefile_read("error_log", NULL);

	return log && errlog_parse(log, command, entry);
}
