/*
 * Before a dump, CRIU enters the user namespace and from there opens /proc/INIT/ns. The kernel
 * refuses that for an init that is not dumpable and has been restored before, as its memory still
 * counts as the host's. So CRIU gets a folder in that place whose links lead to open descriptors.
 */
#include <sys/mount.h>

#include "base/file.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/linux/mount/calls.h"

/* CRIU also reads the text of a link, such as "net:[4026531840]", so that stays as it is. */
static int copy_link(struct arena *arena, int from, int to, const char *name)
{
	char text[64] = "";

	if (readlinkat(from, name, text, sizeof(text) - 1) < 0)
		return errno == ENOENT ? 0 : or_errno(-1);
	/* For CRIU to inherit. */
	int fd = openat(from, name, O_RDONLY);
	if (fd < 0 || symlinkat(text, to, name) < 0 ||
	    (symlinkat(arena_printf(arena, "../../self/fd/%d", fd), to, text) < 0 &&
	     errno != EEXIST))
		return or_errno(-1);
	return 0;
}

int namespace_links_cover(struct arena *arena, pid_t init, struct error *err)
{
	const string_list parameters = {(const char *[]){"mode=755"}, 1};
	auto_close int cover = mount_new(&(struct file_system){"tmpfs", "tmpfs", parameters}, err);

	if (cover < 0)
		return cover;
	auto_closedir DIR *listing = opendir(arena_printf(arena, "/proc/%d/ns", init));
	int result = listing ? 0 : or_errno(-1);
	for (struct dirent *entry; result == 0 && (entry = next_entry(listing));)
		result = copy_link(arena, dirfd(listing), cover, entry->d_name);
	result = result ?: mount_attach(cover, dirfd(listing));
	return result < 0 ? fail(err, result, "show it the container's namespaces") : 0;
}
