/* Finding the files that belong to a build. One of another build is never returned. */
#pragma once

#include "dwarf/elf/elffile.h"

/* Where to look, besides the usual places of this system. Both may be NULL. */
struct search {
	char *root; /* a container's: /proc/PID/root */
	char *symfs;
};

/* Each of these appends the places that it tried, one a line, to `tried`, and may return NULL. */

/* The separate debug file of `file`, which its users know as `path`. */
struct elffile *debugfile_find(const struct search *search, const struct elffile *file,
			       const char *path, GString *tried);
/* The file with DWARF for this build-id, among `paths` first. */
struct elffile *debugfile_by_build_id(const struct search *search, const char *build_id,
				      const char *const *paths, GString *tried);
/* The dwz companion of `debug`. `needed` says whether it has one. */
struct elffile *debugfile_find_alt(const struct search *search, const struct elffile *debug,
				   bool *needed, GString *tried);

/* The symbols that MiniDebugInfo keeps in `file`, or NULL. */
struct elffile *debugfile_mini(const struct elffile *file);

/* The copies that perf's build-id cache has of the file that was at `path`. */
GPtrArray *debugfile_cached_copies(const char *path);
