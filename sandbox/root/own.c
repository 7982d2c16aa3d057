#include "sandbox/root/own.h"

#include <stdio.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/path.h"
#include "runtime/linux/credentials.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"
#include "sandbox/user.h"

struct furnishing {
	const struct own_root *root;
	const char *working_folder;
	bool has_mounts;
	/* Who gets the home of --account. */
	const struct image_account *home_owner;
};

/* One that is there already stays as the image has it. */
static int add_folder(int top, const char *path, mode_t mode, const struct image_account *owner,
		      struct error *err)
{
	auto_close int found = open_in_root(top, path, O_PATH | O_DIRECTORY);
	auto_close int made = found == -ENOENT ? make_in_root(top, path, S_IFDIR) : -1;
	auto_close int folder = made < 0 ? made : open_at(made, ".", O_RDONLY);
	int result = found != -ENOENT ? found : folder;

	if (folder >= 0)
		result = or_errno(fchmod(folder, mode));
	if (folder >= 0 && result == 0 && owner)
		result = or_errno(fchown(folder, owner->uid, owner->gid));
	return result < 0 ? fail(err, result, "make the folder %s in the sandbox", path) : 0;
}

/* In place of whatever has that name, which is often a link into /run. */
static int add_name_files(int top, bool has_mounts, struct error *err)
{
	auto_close int etc = make_in_root(top, "/etc", S_IFDIR);
	const struct string_pair files[] = {
		{"hostname", SANDBOX_HOST_NAME "\n"},
		{"hosts", root_own_text("/etc/hosts")},
		{"resolv.conf", root_own_text("/etc/resolv.conf")},
	};
	int result = etc < 0 ? etc : 0;

	for_each_in_array(file, files)
		result = result
				 ?: replace_file_at(etc, file->key, file->value,
						    strlen(file->value), 0644);
	if (result == 0 && has_mounts && faccessat(etc, "gitconfig", F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		result = replace_file_at(etc, "gitconfig", GIT_TRUSTS_ALL, strlen(GIT_TRUSTS_ALL),
					 0644);
	return result < 0 ? fail(err, result, "write the sandbox's own files in /etc") : 0;
}

static int append_line(int top, const char *path, const char *line, struct error *err)
{
	auto_close int made = make_in_root(top, path, S_IFREG);
	auto_close int file = open_in_root(top, path, O_RDWR | O_APPEND | O_NONBLOCK);
	struct stat about = {};
	char last = '\n';
	int result = file < 0 ? file : or_errno(fstat(file, &about));

	if (result == 0 && about.st_size)
		result = or_errno(pread(file, &last, 1, about.st_size - 1));
	if (result >= 0)
		result = or_errno(dprintf(file, "%s%s", last == '\n' ? "" : "\n", line));
	return result < 0 ? fail(err, result, "add --account to the sandbox's %s", path) : 0;
}

static int add_account(int top, const struct furnishing *furnishing, struct error *err)
{
	const struct added_account *added = &furnishing->root->added;

	if (!added->account.name)
		return 0;
	if (furnishing->root->image->id && added->passwd_line &&
	    (append_line(top, "/etc/passwd", added->passwd_line, err) < 0 ||
	     append_line(top, "/etc/group", added->group_line, err) < 0))
		return err->code;
	return add_folder(top, added->account.home, 0755, furnishing->home_owner, err);
}

/* Inside the sandbox's user namespace, so that the image's links can lead to nothing of worth. */
static int furnish(const void *context, struct error *err)
{
	const struct furnishing *furnishing = context;
	const struct own_root *root = furnishing->root;
	auto_close int top = open_at(AT_FDCWD, ".", O_PATH);

	umask(022);
	if (add_folder(top, furnishing->working_folder, 0755, &root->account, err) < 0 ||
	    add_folder(top, "/tmp", 01777, NULL, err) < 0 || add_account(top, furnishing, err) < 0)
		return err->code;
	if (root->image->id)
		return add_name_files(top, furnishing->has_mounts, err);
	return add_folder(top, SANDBOX_HOME, 0755, &root->account, err)
		       ?: add_folder(top, "/var/tmp", 01777, NULL, err)
		       ?: add_folder(top, "/run", 0755, &root->account, err)
		       ?: root_layout_write(top, &root->layout, err);
}

static int mend_working_folder(const void *context, struct error *err)
{
	const struct oci_config *config = context;
	const struct oci_user user = sandbox_user_of(config);
	const char *path = config->process->cwd;
	auto_arena struct arena arena = {};
	auto_close int top = open_at(AT_FDCWD, ".", O_PATH);
	auto_close int found = open_in_root(top, path, O_PATH | O_DIRECTORY);
	auto_close int parent =
		open_in_root(top, arena_copy(&arena, path, path_last(path) - path), O_PATH);

	if (found == -ENOTDIR || found == -ELOOP)
		renameat2(parent, path_last(path), parent,
			  arena_printf(&arena, "%s.moved", path_last(path)), RENAME_NOREPLACE);
	umask(022);
	return add_folder(top, path, 0755, &(struct image_account){user.uid, user.gid}, err);
}

int own_root_mend(const struct oci_config *config, struct error *err)
{
	return disk_enter(config, mend_working_folder, config, err);
}

static void return_unless_recorded(void *context)
{
	const struct create_request *create = context;
	auto_arena struct arena arena = {};
	auto_container struct container found = NO_CONTAINER;
	const char *last = create->leases.items[create->leases.count - 1];
	struct error ignored;

	if (container_open(&arena, create->root, create->id, UNLOCKED, &found, &ignored) < 0 ||
	    !string_list_has(&found.record.leases, last))
		leases_return(&create->leases, &ignored);
}

int own_root_make(struct arena *arena, const struct sandbox_request *request,
		  const struct own_root *root, struct create_request *create,
		  struct prepared_sandbox *sandbox, struct error *err)
{
	const struct sandbox_options *options = request->options;
	const struct disk_order order = {
		root->image,
		arena_printf(arena, "%s %s", create->attended ? "sandbox" : "session", create->id),
		sandbox->limits.disk,
		.in_memory = !sandbox_is_on_disk(options),
		.lasts = !create->attended,
	};
	/* An ordinary user's sandbox may have no second id. */
	const struct furnishing furnishing = {
		root, create->config->process->cwd, options->mounts.count > 0,
		caller_is_host_root() ? &root->added.account : &root->account};
	const struct fd_list outputs = {{STDOUT_FILENO, STDERR_FILENO}, 2};
	const char *home;

	if (home_make(arena, create, &home, err) < 0)
		return err->code;
	const char *disk = path_absolute(arena, home, DISK_NAME);
	disk_list_mounts(arena, disk, &create->leases);
	sandbox->guard = guard_start(return_unless_recorded, create, &outputs, err);
	if (sandbox->guard < 0)
		return sandbox->guard;
	return disk_make(arena, disk, &order, err)
		       ?: disk_attach(arena, disk, create, err)
		       ?: disk_enter(create->config, furnish, &furnishing, err);
}
