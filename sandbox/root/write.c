/* Makes the tree that a layout describes. */
#include "base/file.h"
#include "base/path.h"
#include "sandbox/root/layout.h"

static int make_entry(int tree, const struct root_entry *entry)
{
	const char *name = path_last(entry->path);
	auto_free char *folder = strndup(entry->path, name - entry->path);
	auto_close int parent =
		folder ? open_resolving(tree, folder, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS)
		       : -ENOMEM;

	if (parent < 0)
		return parent;
	if (entry->kind == ROOT_FOLDER)
		return mkdirat(parent, name, 0755) < 0 && errno != EEXIST ? or_errno(-1) : 0;
	if (entry->kind == ROOT_LINK)
		return or_errno(symlinkat(entry->value, parent, name));
	auto_close int file =
		or_errno(openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
	if (file < 0)
		return file;
	if (entry->kind == ROOT_TEXT)
		return write_all(file, entry->value, strlen(entry->value));
	auto_close int from =
		open_resolving(AT_FDCWD, entry->value, O_RDONLY | O_NONBLOCK, RESOLVE_NO_SYMLINKS);
	return from < 0 ? from : copy_content(from, file);
}

int root_layout_write(int tree, const struct root_layout *layout, struct error *err)
{
	for_each(entry, layout->entries) {
		int result = make_entry(tree, entry);
		if (result < 0)
			return fail(err, result, "make %s in the sandbox's root", entry->path);
	}
	return 0;
}
