/* `put` and `get`. The workload may be running meanwhile; workspace.h is made for that. */
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "sandbox/session/session.h"
#include "sandbox/workspace/paths.h"

/* Relative to the workspace, which is itself ".". */
static int settle_name(struct arena *arena, const char **name, struct error *err)
{
	const char *clean = path_clean(arena, path_absolute(arena, SANDBOX_WORKSPACE, *name));

	if (!**name || !path_is_within(clean, SANDBOX_WORKSPACE))
		return refuse(err, "\"%s\" is not a name inside " SANDBOX_WORKSPACE, *name);
	*name = text_after(clean, SANDBOX_WORKSPACE "/") ?: ".";
	return 0;
}

static int open_workspace(const struct container *container, struct error *err)
{
	for_each(mount, container->config->mounts)
		if (text_is(mount->destination, SANDBOX_WORKSPACE) && mount_is_bind(mount))
			return refuse(err, "the workspace of session %s is the host's own %s",
				      container->id, mount->source);
	return workspace_open(container->record.init.pid, SANDBOX_WORKSPACE, err);
}

int session_put(const struct session *session, const char *path, const char *name,
		struct error *err)
{
	struct arena *arena = session->container.arena;
	struct workspace_input input;

	if (access(path, F_OK) < 0)
		return fail(err, -errno, "read %s", path);
	if (workspace_parse_input(arena, path, &input, err) < 0 ||
	    (name && settle_name(arena, &name, err) < 0))
		return err->code;
	input.name = name ?: input.name;
	auto_close int workspace = open_workspace(&session->container, err);
	return workspace < 0 ? workspace : workspace_put(workspace, &input, err);
}

/* Like cp: into `path` if that is a folder. */
static int get_file(struct arena *arena, int workspace, const struct workspace_file *file,
		    const char *path, struct error *err)
{
	auto_close int folder = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	const char *name = path_last(folder >= 0 ? file->path : path);

	if (folder < 0)
		folder =
			open_at(AT_FDCWD, name == path ? "." : arena_copy(arena, path, name - path),
				O_PATH | O_DIRECTORY);
	int result = folder < 0 ? folder : workspace_get(workspace, file, folder, name);
	return result < 0 ? fail(err, result, "copy %s to %s", file->path, path) : 0;
}

static int get_folder(struct arena *arena, int workspace, const char *name, const char *path,
		      struct file_report *report, struct error *err)
{
	size_t prefix = text_is(name, ".") ? 0 : strlen(name) + 1;
	int result = make_directories(path, 0755);
	auto_close int to = result < 0 ? result : open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	auto_close int from = open_beneath(workspace, name, O_PATH | O_DIRECTORY);

	if (to < 0 || from < 0)
		return fail(err, to < 0 ? to : from, "copy %s to %s", name, path);
	for_each(file, report->files)
		file->path += prefix;
	return workspace_get_all(arena, from, report, to, err);
}

int session_get(const struct session *session, const char *name, const char *path,
		struct file_report *report, struct error *err)
{
	struct arena *arena = session->container.arena;
	struct stat about;

	if (settle_name(arena, &name, err) < 0)
		return err->code;
	auto_close int workspace = open_workspace(&session->container, err);
	if (workspace < 0)
		return workspace;
	auto_close int found = open_beneath(workspace, name, O_PATH);
	if (found == -ELOOP)
		return refuse(err, "get %s: a symbolic link in the workspace is not followed",
			      name);
	if (found < 0 || fstat(found, &about) < 0)
		return fail(err, found < 0 ? found : -errno, "get %s", name);

	workspace_list(arena, workspace, name, report);
	workspace_keep_within(arena, report,
			      session->settings.limits.disk ?: UNLIMITED_DISK_BUDGET);
	if (report->files.count == 1 && text_is(report->files.items[0].path, name))
		return get_file(arena, workspace, report->files.items, path, err);
	if (S_ISDIR(about.st_mode))
		return get_folder(arena, workspace, name, path, report, err);
	return refuse(err, "get %s: not copied out (%s)", name,
		      string_map_get(&report->skipped, name) ?: "not a regular file");
}
