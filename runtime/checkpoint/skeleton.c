/*
 * A skeleton is a read-only tmpfs with nothing but links and mount points, such as a sandbox's
 * /dev. The manifest lists those, since making them takes a tenth of the time that tar takes to
 * start.
 */
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/checkpoint/supply.h"
#include "runtime/linux/mount/calls.h"

#define MAX_ENTRIES 64
/* In place of a link's target. */
#define A_FOLDER "/"
#define A_FILE ""

/* NULL for an entry that a skeleton cannot have. */
static const char *describe_entry(struct arena *arena, int top, const char *name)
{
	struct statx status;

	if (statx(top, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_TYPE, &status) < 0)
		return NULL;
	if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return S_ISDIR(status.stx_mode) ? A_FOLDER : A_FILE;
	const char *target = S_ISLNK(status.stx_mode) ? path_read_link(arena, top, name) : NULL;
	return target && text_is_utf8(target) && !text_is(target, A_FOLDER) ? target : NULL;
}

bool skeleton_describe(const struct subject *subject, const mount_table *table,
		       const struct mount_entry *entry, struct outside_mount *outside)
{
	struct outside_mount skeleton = {OUTSIDE_SKELETON, entry->point,
					 entry->file_system_options};
	struct arena *arena = subject->arena;
	struct stat status;

	/* Only a sandbox is sure never to make it writable. */
	if (!subject->dump->namespace_owner || !text_is(entry->type, "tmpfs") ||
	    !text_is(entry->root, "/") || !(entry->attributes & MOUNT_ATTR_RDONLY))
		return false;
	for_each(other, *table)
		if (other != entry && other->device == entry->device)
			return false;
	auto_close int top = open_in_root(subject->root, entry->point, O_PATH);
	auto_closedir DIR *listing = top < 0 ? NULL : open_listing(top, ".");
	if (!listing || fstat(top, &status) < 0 || status.st_dev != entry->device ||
	    (status.st_mode & ALLPERMS) != 0755)
		return false;
	for (struct dirent *found; (found = next_entry(listing));) {
		const char *content = describe_entry(arena, top, found->d_name);
		if (!content || !text_is_utf8(found->d_name) ||
		    skeleton.entries.count == MAX_ENTRIES)
			return false;
		string_map_set(arena, &skeleton.entries, arena_string(arena, found->d_name),
			       content);
	}
	set_optional(skeleton.attributes, entry->attributes);
	*outside = skeleton;
	return true;
}

static int make_entry(int top, const struct string_pair *entry, uid_t user, gid_t group)
{
	if (strchr(entry->key, '/'))
		return -EBADMSG;
	int made = text_is(entry->value, A_FOLDER) ? mkdirat(top, entry->key, 0755)
		   : text_is(entry->value, A_FILE) ? mknodat(top, entry->key, S_IFREG | 0644, 0)
						   : symlinkat(entry->value, top, entry->key);
	return or_errno(made ?: fchownat(top, entry->key, user, group, AT_SYMLINK_NOFOLLOW));
}

int skeleton_make(const struct restoring *restoring, const struct outside_mount *mount,
		  struct error *err)
{
	struct arena *arena = restoring->arena;
	const struct oci_linux *os = &restoring->plan->config->os;
	uid_t user = plan_host_id(&os->uid_mappings, 0);
	gid_t group = plan_host_id(&os->gid_mappings, 0);
	struct file_system skeleton = {"tmpfs", "tmpfs",
				       .label = restoring->plan->filesystem.label};
	char *options = arena_string(arena, mount->detail);

	*array_push(arena, &skeleton.parameters) = "mode=755";
	for (const char *option; (option = strsep(&options, ","));)
		if (text_after(option, "size="))
			*array_push(arena, &skeleton.parameters) = option;
	auto_close int tree = mount_new(&skeleton, err);
	if (tree < 0)
		return tree;
	int result = or_errno(fchownat(tree, "", user, group, AT_EMPTY_PATH));
	for_each(entry, mount->entries)
		result = result ?: make_entry(tree, entry, user, group);
	return result < 0 ? fail(err, result, "fill %s", mount->destination) : take_fd(&tree);
}
