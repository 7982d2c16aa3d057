/* The keys of linux.sysctl: which file each one names, and which namespace confines it. */

#include <stdlib.h>

#include "base/path.h"
#include "spec/config.h"

static const struct {
	const char *path;
	enum oci_namespace_type type;
} confined[] = {
	{"/fs/mqueue", NAMESPACE_IPC},
	{"/kernel/msgmax", NAMESPACE_IPC},
	{"/kernel/msgmnb", NAMESPACE_IPC},
	{"/kernel/msgmni", NAMESPACE_IPC},
	{"/kernel/sem", NAMESPACE_IPC},
	{"/kernel/shmall", NAMESPACE_IPC},
	{"/kernel/shmmax", NAMESPACE_IPC},
	{"/kernel/shmmni", NAMESPACE_IPC},
	{"/kernel/shm_rmid_forced", NAMESPACE_IPC},
	{"/kernel/domainname", NAMESPACE_UTS},
	{"/net", NAMESPACE_NETWORK},
	{"/user", NAMESPACE_USER},
};

char *sysctl_path(struct arena *arena, const char *key)
{
	char *path = arena_string(arena, key);

	if (path[strcspn(path, "./")] == '/')
		return path;
	for (char *at = path; *at; at++)
		if (*at == '.' || *at == '/')
			*at = *at == '.' ? '/' : '.';
	return path;
}

enum oci_namespace_type sysctl_namespace(struct arena *arena, const char *key)
{
	const char *path = arena_printf(arena, "/%s", sysctl_path(arena, key));

	/* With a "..", a key could start in a namespace's folder and end outside it. */
	if (!text_is(path, path_clean(arena, path)))
		return NAMESPACE_TYPES;
	for_each_in_array(entry, confined)
		if (path_is_within(path, entry->path))
			return entry->type;
	return NAMESPACE_TYPES;
}

bool sysctl_read_ping_groups(struct arena *arena, const char *key, const char *value, uint32_t *low,
			     uint32_t *high)
{
	char *middle, *end;

	if (!text_is(sysctl_path(arena, key), "net/ipv4/ping_group_range"))
		return false;
	*low = strtoul(value, &middle, 10);
	*high = strtoul(middle, &end, 10);
	return end > middle && *low <= *high;
}
