/*
 * Linked only into probe-static, where these take the place of glibc's functions (ld's --wrap).
 * glibc's would load libraries of the machine at hand, built for another glibc than the one in
 * here.
 */
#include <elfutils/version.h>
#include <errno.h>
#include <pwd.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

void *static_dlopen(const char *path, int flags) __asm__("__wrap_dlopen");
struct passwd *static_getpwuid(uid_t uid) __asm__("__wrap_getpwuid");
int static_getpwuid_r(uid_t uid, struct passwd *entry, char *text, size_t size,
		      struct passwd **found) __asm__("__wrap_getpwuid_r");
int static_getpwnam_r(const char *name, struct passwd *entry, char *text, size_t size,
		      struct passwd **found) __asm__("__wrap_getpwnam_r");

/* libdw asks for libdebuginfod, and goes on without it. */
void *static_dlopen(const char *path __attribute__((unused)), int flags __attribute__((unused)))
{
	return NULL;
}

/* GLib looks the user up when HOME is not set. Without NSS there is only /etc/passwd. */
static int find_user(const char *name, uid_t uid, struct passwd *entry, char *text, size_t size,
		     struct passwd **found)
{
	FILE *file = fopen("/etc/passwd", "re");
	int cause = ENOENT;

	while (file && !(cause = fgetpwent_r(file, entry, text, size, found)))
		if (name ? strcmp(entry->pw_name, name) == 0 : entry->pw_uid == uid)
			break;
	if (file)
		fclose(file);
	*found = cause ? NULL : entry;
	return cause == ENOENT ? 0 : cause;
}

int static_getpwuid_r(uid_t uid, struct passwd *entry, char *text, size_t size,
		      struct passwd **found)
{
	return find_user(NULL, uid, entry, text, size, found);
}

int static_getpwnam_r(const char *name, struct passwd *entry, char *text, size_t size,
		      struct passwd **found)
{
	return find_user(name, 0, entry, text, size, found);
}

struct passwd *static_getpwuid(uid_t uid)
{
	static struct passwd entry;
	static char text[NSS_BUFLEN_PASSWD];
	struct passwd *found;

	find_user(NULL, uid, &entry, text, sizeof(text), &found);
	return found;
}

/*
 * The archives of elfutils 0.192, which Debian 13 has, lack its wrappers for tsearch(3): libeu.a is
 * not installed. In that version a tree starts with its root, and no handle here has two threads.
 */
#if _ELFUTILS_VERSION == 192
typedef int compare_keys(const void *, const void *);

void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_key)(void *));
void *eu_tsearch(const void *key, void **root, compare_keys *compare);
void *eu_tfind(const void *key, void **root, compare_keys *compare);
void *eu_tdelete(const void *key, void **root, compare_keys *compare);

__attribute__((weak)) void eu_search_tree_init(void **root)
{
	*root = NULL;
}

__attribute__((weak)) void eu_search_tree_fini(void **root, void (*free_key)(void *))
{
	tdestroy(*root, free_key);
	*root = NULL;
}

__attribute__((weak)) void *eu_tsearch(const void *key, void **root, compare_keys *compare)
{
	return tsearch(key, root, compare);
}

__attribute__((weak)) void *eu_tfind(const void *key, void **root, compare_keys *compare)
{
	return tfind(key, root, compare);
}

__attribute__((weak)) void *eu_tdelete(const void *key, void **root, compare_keys *compare)
{
	return tdelete(key, root, compare);
}
#endif
