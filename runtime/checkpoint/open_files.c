#include "runtime/checkpoint/open_files.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "base/process.h"

int open_files_visit(struct arena *arena, const pid_list *processes, open_file_visitor *visit,
		     void *context, struct error *err)
{
	for_each(pid, *processes) {
		auto_closedir DIR *listing =
			open_listing(AT_FDCWD, arena_printf(arena, "/proc/%d/fd", *pid));
		if (!listing && errno != ENOENT && errno != ESRCH)
			return fail(err, -errno, "list the descriptors of process %d", *pid);
		for (struct dirent *entry; listing && (entry = next_entry(listing));) {
			struct open_file file = {*pid, .folder = dirfd(listing), entry->d_name};
			uint64_t number;
			if (parse_unsigned(file.name, INT_MAX, &number) < 0 ||
			    statx(file.folder, file.name, AT_STATX_DONT_SYNC,
				  STATX_BASIC_STATS | STATX_MNT_ID, &file.status) < 0)
				continue;
			file.fd = (int)number;
			int result = visit(context, &file, err);
			if (result < 0)
				return result;
		}
	}
	return 0;
}

int open_file_copy(const struct open_file *file)
{
	auto_close int pidfd = process_open_pid(file->pid);

	return pidfd < 0 ? pidfd : process_take_fd(pidfd, file->fd);
}

const char *open_file_name(struct arena *arena, const struct open_file *file)
{
	return path_read_link(arena, file->folder, file->name) ?: "";
}

STRUCT_SCHEMA(identity_schema, struct file_identity) = {
	SCHEMA_FIELD(struct file_identity, mount, "mount", schema_u64),
	SCHEMA_FIELD(struct file_identity, inode, "inode", schema_u64),
	{},
};
const struct schema inherited_list_schema = SCHEMA_ARRAY(identity_schema);

void inherited_add(struct arena *arena, inherited_list *list, int fd)
{
	struct file_identity *identity = array_push(arena, list);
	struct statx status;

	if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) == 0)
		*identity = (struct file_identity){status.stx_mnt_id, status.stx_ino};
}
