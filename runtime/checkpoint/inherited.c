#include "runtime/checkpoint/inherited.h"

#include <fcntl.h>
#include <sys/stat.h>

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
