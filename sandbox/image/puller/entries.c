/* Applies the entries of a layer's tar archive, as the OCI image specification describes them. */
#include <archive.h>
#include <archive_entry.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/image/puller/puller.h"
#include "sandbox/image/puller/tree.h"

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"
#define NOBODY 65534
#define CHUNK_SIZE (256 << 10)
#define ACL_PREFIX "system.posix_acl_"

struct unpacker {
	const struct unpacking *unpacking;
	struct archive *archive;
	struct archive_entry *entry;
	struct tree tree;
};

static la_ssize_t read_input(struct archive *archive, void *context, const void **bytes)
{
	const struct unpacker *unpacker = context;
	static char chunk[CHUNK_SIZE];

	(void)archive;
	*bytes = chunk;
	return read(unpacker->unpacking->input, chunk, sizeof(chunk));
}

static int write_at(int file, const char *bytes, size_t size, off_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = pwrite(file, bytes + done, size - done, offset + (off_t)done);
		if (count < 0)
			return or_errno(count);
		done += count;
	}
	return 0;
}

/* The holes of a sparse file stay holes, but count, since a copy of it may fill them. */
static int make_file(struct unpacker *unpacker, const char *name)
{
	auto_close int file = open_at(AT_FDCWD, name, O_WRONLY | O_CREAT | O_EXCL);
	la_int64_t length = archive_entry_size(unpacker->entry), offset, end = 0;
	const void *bytes;
	struct stat about;
	size_t size;

	if (file < 0 || fstat(file, &about) < 0)
		return or_errno(-1);
	tree_note_inode(&unpacker->tree, &about);
	for (;;) {
		int status = archive_read_data_block(unpacker->archive, &bytes, &size, &offset);
		if (status == ARCHIVE_EOF)
			return end == length ? 0 : or_errno(ftruncate(file, length));
		if (status != ARCHIVE_OK || offset < end || offset > length - (la_int64_t)size)
			return -EBADMSG;
		int result = write_at(file, bytes, size, offset);
		if (result < 0)
			return result;
		end = size ? offset + (la_int64_t)size : end;
	}
}

/* A file of a lower layer is copied into this one for that, and then counts again. */
static int make_hard_link(struct unpacker *unpacker, const char *target, const char *name)
{
	struct stat about;

	if (linkat(AT_FDCWD, target, AT_FDCWD, name, 0) < 0 || lstat(name, &about) < 0)
		return or_errno(-1);
	return tree_note_inode(&unpacker->tree, &about) ? tree_count(&unpacker->tree, about.st_size)
							: 0;
}

static int make(struct unpacker *unpacker, const char *target, const char *name)
{
	if (target)
		return make_hard_link(unpacker, target, name);
	switch (archive_entry_filetype(unpacker->entry)) {
	case AE_IFREG:
		return make_file(unpacker, name);
	case AE_IFDIR:
		return or_errno(mkdirat(AT_FDCWD, name, 0700));
	case AE_IFLNK:
		return or_errno(
			symlinkat(archive_entry_symlink(unpacker->entry) ?: "", AT_FDCWD, name));
	default:
		return or_errno(mknodat(AT_FDCWD, name, S_IFIFO | 0600, 0));
	}
}

/* Not those by which overlayfs would be told what to show, nor the labels of another host. */
static bool is_kept(const char *attribute)
{
	return (text_after(attribute, "user.") && !text_after(attribute, "user.overlay.")) ||
	       text_is(attribute, "security.capability") || text_after(attribute, ACL_PREFIX);
}

static int remove_attributes(const char *name)
{
	static char list[XATTR_LIST_MAX];
	ssize_t size = llistxattr(name, list, sizeof(list));

	for (ssize_t at = 0; at < size; at += (ssize_t)strlen(list + at) + 1)
		if (is_kept(list + at) && lremovexattr(name, list + at) < 0)
			return or_errno(-1);
	return size < 0 ? or_errno(size) : 0;
}

static int set_attributes(struct unpacker *unpacker, const char *name)
{
	const char *attribute;
	const void *value;
	size_t size;

	archive_entry_xattr_reset(unpacker->entry);
	while (archive_entry_xattr_next(unpacker->entry, &attribute, &value, &size) == ARCHIVE_OK) {
		if (!is_kept(attribute) || lsetxattr(name, attribute, value, size, 0) == 0)
			continue;
		/* An ACL may name ids that there are not. */
		if (errno != EINVAL || !text_after(attribute, ACL_PREFIX))
			return or_errno(-1);
	}
	return 0;
}

static uint32_t usable_id(la_int64_t id, mode_t bit, mode_t *mode)
{
	if (id >= 0 && id < IMAGE_IDS)
		return id;
	*mode &= ~bit;
	return NOBODY;
}

/* In this order, since a change of owner takes set-id bits and capabilities away. */
static int set_metadata(struct unpacker *unpacker, const char *name)
{
	struct archive_entry *entry = unpacker->entry;
	const struct timespec time = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
	mode_t mode = archive_entry_perm(entry) & 07777, type = archive_entry_filetype(entry);
	uid_t uid = usable_id(archive_entry_uid(entry), S_ISUID, &mode);
	gid_t gid = usable_id(archive_entry_gid(entry), S_ISGID, &mode);
	int result = 0;

	if (unpacker->unpacking->has_ids)
		result = or_errno(fchownat(AT_FDCWD, name, uid, gid, AT_SYMLINK_NOFOLLOW));
	if (result == 0 && (type == AE_IFREG || type == AE_IFDIR))
		result = set_attributes(unpacker, name);
	if (result == 0 && type != AE_IFLNK)
		result = or_errno(fchmodat(AT_FDCWD, name, mode, 0));
	return result
		       ?: or_errno(utimensat(AT_FDCWD, name, (struct timespec[]){time, time},
					     AT_SYMLINK_NOFOLLOW));
}

/* A folder stays where there is one, with what is in it. Anything else is replaced. */
static int put(struct unpacker *unpacker, const char *target, const char *name)
{
	int result = make(unpacker, target, name);
	struct stat old;

	if (result == -EEXIST && lstat(name, &old) == 0) {
		if (!target && S_ISDIR(old.st_mode) &&
		    archive_entry_filetype(unpacker->entry) == AE_IFDIR)
			result = remove_attributes(name);
		else
			result = tree_remove(&unpacker->tree, name) ?: make(unpacker, target, name);
	}
	tree_note_written(&unpacker->tree, name);
	return result < 0 || target ? result : set_metadata(unpacker, name);
}

static int hide(struct tree *tree, const char *folder, const char *name)
{
	const char *hidden = name + strlen(WHITEOUT);

	if (text_is(name, OPAQUE))
		return tree_enter(tree, folder, true) ?: tree_remove_lower(tree, ".");
	if (!*hidden || text_is(hidden, ".") || text_is(hidden, ".."))
		return -EINVAL;
	int result = tree_enter(tree, folder, false);
	if (result == -ENOENT || result == -ENOTDIR)
		return 0;
	return result ?: tree_remove_lower(tree, hidden);
}

static int apply(struct unpacker *unpacker, const char *given)
{
	auto_arena struct arena arena = {};
	const char *link = archive_entry_hardlink(unpacker->entry);
	const char *path = path_clean(&arena, given), *name = path_last(path);
	const char *folder = arena_copy(&arena, path, name - path);
	const char *target = link ? path_clean(&arena, link) : NULL;
	mode_t type = archive_entry_filetype(unpacker->entry);
	struct tree *tree = &unpacker->tree;

	int result = tree_count(tree, archive_entry_size(unpacker->entry));
	/* The root's owner and mode are the sandbox's. */
	if (result < 0 || !*name || text_is(target, path))
		return result;
	if (text_after(name, WHITEOUT))
		return hide(tree, folder, name);
	result = tree_enter(tree, folder, true);
	/* A sandbox has a /dev of its own, and could open no other device. */
	if (!target && (type == AE_IFCHR || type == AE_IFBLK || type == AE_IFSOCK))
		return result ?: tree_remove(tree, name);
	return result ?: put(unpacker, target, name);
}

static int fail_as_damaged(struct archive *archive, struct error *err)
{
	return fail_saying(err, -EBADMSG, "it is no sound tar archive: %s",
			   archive_error_string(archive) ?: "an entry is malformed");
}

static int explain(struct unpacker *unpacker, const char *path, int code, struct error *err)
{
	const char *link = archive_entry_hardlink(unpacker->entry);

	if (code == -EBADMSG)
		return fail_as_damaged(unpacker->archive, err);
	if (code == -EFBIG)
		return refuse_bomb(err);
	if (unpacker->tree.files > MAX_FILES)
		return fail_saying(err, code, "it has more than %d files", MAX_FILES);
	if (unpacker->tree.visits > MAX_VISITS)
		return fail_saying(err, code, "its whiteouts cover more than %d files", MAX_VISITS);
	if (code == -ENAMETOOLONG)
		return fail_saying(err, code,
				   "%.200s: too long a name, or more than %d folders deep", path,
				   MAX_DEPTH);
	return link ? fail(err, code, "link %.400s to %.400s", path, link)
		    : fail(err, code, "unpack %.400s", path);
}

int entries_apply(const struct unpacking *unpacking, uint64_t *size, struct error *err)
{
	struct unpacker unpacker = {unpacking, archive_read_new(),
				    .tree = {.allowance = unpacking->allowance}};
	const void *rest;

	archive_read_support_format_tar(unpacker.archive);
	archive_read_support_format_empty(unpacker.archive);
	if (archive_read_open(unpacker.archive, &unpacker, NULL, read_input, NULL) != ARCHIVE_OK)
		return fail_as_damaged(unpacker.archive, err);
	for (;;) {
		int status = archive_read_next_header(unpacker.archive, &unpacker.entry);
		if (status == ARCHIVE_EOF)
			break;
		/* It warns of each name that is not ASCII, and gives that as the bytes that it is.
		 */
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
			return fail_as_damaged(unpacker.archive, err);
		const char *path = archive_entry_pathname(unpacker.entry);
		int result = path ? apply(&unpacker, path) : -EBADMSG;
		if (result < 0)
			return explain(&unpacker, path, result, err);
	}
	/* What follows the archive's end counts towards its digest. */
	while (read_input(NULL, &unpacker, &rest) > 0)
		continue;
	*size = unpacker.tree.size;
	int result = tree_leave(&unpacker.tree);
	return result < 0 ? fail(err, result, "set a folder's time") : 0;
}
