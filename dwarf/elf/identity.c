#include "dwarf/elf/identity.h"

#include <glib.h>
#include <string.h>

#define NS_PER_SECOND 1000000000LL

void identity_set_build_id(struct identity *id, const void *bytes, size_t size)
{
	id->build_id[0] = '\0';
	for (size_t i = 0; i < MIN(size, BUILD_ID_MAX_BYTES); i++)
		g_snprintf(&id->build_id[2 * i], 3, "%02x", ((const uint8_t *)bytes)[i]);
}

void identity_set_file(struct identity *id, const struct stat *status)
{
	id->device = status->st_dev;
	id->inode = status->st_ino;
	id->size = status->st_size;
	id->mtime_ns = (int64_t)((uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND +
				 status->st_mtim.tv_nsec);
}

bool identity_same_inode(const struct identity *a, const struct identity *b)
{
	return a->inode && a->inode == b->inode && a->device == b->device;
}

bool identity_same_build(const struct identity *a, const struct identity *b)
{
	if (a->build_id[0] && b->build_id[0])
		return strcmp(a->build_id, b->build_id) == 0;
	return a->inode && b->inode && a->size == b->size && a->mtime_ns == b->mtime_ns;
}

bool identity_agree(const struct identity *a, const struct identity *b)
{
	if (a->inode && b->inode)
		return identity_same_inode(a, b) && identity_same_build(a, b);
	return !a->build_id[0] || !b->build_id[0] || identity_same_build(a, b);
}

void identity_merge(struct identity *into, const struct identity *from)
{
	if (!into->build_id[0])
		g_strlcpy(into->build_id, from->build_id, sizeof(into->build_id));
	if (!into->inode) {
		into->device = from->device;
		into->inode = from->inode;
		into->size = from->size;
		into->mtime_ns = from->mtime_ns;
	}
}

char *identity_label(const struct identity *id)
{
	if (id->build_id[0])
		return g_strdup_printf("build %.8s", id->build_id);

	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(id->mtime_ns / NS_PER_SECOND);

	return time ? g_date_time_format(time, "built %F %T") : g_strdup("unknown build");
}
