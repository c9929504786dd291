/*
 * A glob, or plain text, as an automaton (Baeza-Yates and Gonnet's shift-and). Bit N of its state
 * says that the first N characters of the pattern, not counting its stars, can match what has been
 * read. For each byte of the text:
 *
 *     state = (state & takes[byte]) << 1 | (state & stars)
 *
 * Unlike fnmatch(3), that takes a text with NULs, and says what the start of a text can decide.
 */
#pragma once

#include "dwarf/base/bytes.h"

#include <stdbool.h>

#define AUTOMATON_BYTES 256

/* Each word has 64 of the states. */
struct automaton_word {
	uint64_t takes[AUTOMATON_BYTES];
	uint64_t stars; /* the states that a star follows */
};

struct automaton {
	const char *text;
	bool is_glob;
	unsigned length; /* the state that means a match */
	bool ends_in_star;
	struct automaton_word words[];
};

enum automaton_verdict {
	AUTOMATON_DIFFERS,
	AUTOMATON_MATCHES,
	AUTOMATON_UNDECIDED,
};

/* It lives as long as the process, and equal ones are shared. A glob is as for fnmatch(3). */
const struct automaton *automaton_of(const char *text, bool is_glob);
/* `is_cut` says that the text may go on. */
enum automaton_verdict automaton_match(const struct automaton *pattern, struct bytes text,
				       bool is_cut);
