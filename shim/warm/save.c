/* Waits for the file of the annotation, and then makes the warm image. */
#include <fts.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/dump.h"
#include "runtime/lifecycle/hibernation/warm_store.h"
#include "runtime/lifecycle/lifecycle.h"
#include "shim/task.h"

#define KEY_FILE "runcage-warm-key"
/* The longer it has taken so far, the less often it is looked at. */
#define LOOKS_IN_THE_TIME_SO_FAR 32
#define SHORTEST_STEP_MS 25
#define LONGEST_STEP_MS 1000
#define GIVE_UP_AFTER_MS (3600L * 1000)
/* A probe may be in the way. But the later the dump, the more of this one pod's work is in it. */
#define MAX_TRIES 20

int warm_note_key(struct arena *arena, const char *bundle, const char *key, struct error *err)
{
	const char *path = path_absolute(arena, bundle, KEY_FILE);
	int result = replace_file_at(AT_FDCWD, path, key, strlen(key), 0600);

	return result < 0 ? fail(err, result, "write %s", path) : 0;
}

/* One on a volume may have been left by an earlier pod. The key is as old as the container. */
static bool has_made_file(const struct container *container, const char *key_file)
{
	const char *path = string_map_get(&container->config->annotations, WARM_ANNOTATION);
	auto_close int root = process_open_root(container->record.init.pid, "");
	auto_close int file = open_in_root(root, path, O_PATH | O_NOFOLLOW);
	struct stat made, top, key;

	if (file < 0 || fstat(file, &made) < 0 || fstat(root, &top) < 0 || stat(key_file, &key) < 0)
		return false;
	return made.st_dev == top.st_dev || !time_is_before(made.st_ctim, key.st_mtim);
}

static bool leads_to_a_mount(const struct oci_config *config, const char *path)
{
	for_each(mount, config->mounts)
		if (path_is_within(mount->destination, path))
			return true;
	return false;
}

static bool is_mount_point(const struct container *container, int root, const char *path)
{
	auto_close int file = open_resolving(root, path, O_PATH | O_NOFOLLOW,
					     RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
	struct statx status;

	return leads_to_a_mount(container->config, path) ||
	       (statx(file, "", AT_EMPTY_PATH, 0, &status) == 0 &&
		status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* A later pod has a new root, with nothing in its upper layer but the points of its mounts. */
static int check_root(const struct container *container, const char *upper, struct error *err)
{
	auto_close int root = process_open_root(container->record.init.pid, "");
	char *const tops[] = {(char *)upper, NULL};
	const FTSENT *last = NULL;
	int result = 0;

	if (container->config->root.readonly || !upper)
		return 0;
	FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	if (!walk)
		return fail(err, -errno, "list %s", upper);
	for (const FTSENT *entry; result == 0 && (entry = fts_read(walk)); last = entry) {
		const char *path = entry->fts_path + strlen(upper);
		/* A folder comes twice, and twice in a row if it is empty. */
		bool is_leaf = entry->fts_info == FTS_DP ? entry == last : entry->fts_info != FTS_D;
		if (is_leaf && *path && !is_mount_point(container, root, path) &&
		    !text_is(path, container->config->process->cwd))
			result = refuse(
				err, "it has written %s to its root, which no later pod has", path);
	}
	fts_close(walk);
	return result;
}

static int save(struct work *work, struct error *err)
{
	const Wire__CreateRequest *request = work->task->request;
	struct container *container = &work->container;
	struct arena *arena = work->arena;
	const char *key_file = path_absolute(arena, request->bundle, KEY_FILE);
	auto_buffer struct buffer key = {};

	if (container_read_config(container, err) < 0)
		return err->code;
	if (container_status(container) != STATUS_RUNNING || !has_made_file(container, key_file))
		return 0;
	work->outcome.is_warm = true;
	int result = read_file_at(AT_FDCWD, key_file, JSON_MAX_BYTES, &key);
	if (result < 0)
		return fail(err, result, "read " KEY_FILE);
	const char *layers = warm_root_option(request, "lowerdir=");
	return check_root(container, warm_root_option(request, "upperdir="), err)
		       ?: warm_store_save(container, buffer_text(&key),
					  arena_copy(arena, layers, strcspn(layers, ":")), err);
}

static void look_again(struct task *task)
{
	int64_t so_far = clock_now_ms() - task->warm.started;

	if (so_far < GIVE_UP_AFTER_MS && !task->init->has_exited)
		timer_set(&task->warm.timer,
			  MIN(MAX(so_far / LOOKS_IN_THE_TIME_SO_FAR, SHORTEST_STEP_MS),
			      LONGEST_STEP_MS));
}

static void saved(const struct order *order, struct outcome *outcome)
{
	struct task *task = order->task;
	int code = outcome->error.code;

	if ((code == -EBUSY || code == DUMP_IS_CONNECTED) && ++task->warm.tries < MAX_TRIES)
		look_again(task);
	else if (code)
		warning("task %s leaves no warm image: %s", task->id, outcome->error.message);
	else if (!outcome->is_warm)
		look_again(task);
}

static void look(void *context)
{
	static const struct task_job job = {save, saved, .locks = true, .uses_criu = true};
	struct task *task = context;

	if (task->job || task->idle.is_dozing)
		look_again(task);
	else
		task_run(&(struct order){.task = task, .process = task->init}, &job);
}

void warm_await_file(struct task *task)
{
	task->warm.started = clock_now_ms();
	task->warm.timer = (struct timer){look, task};
	look_again(task);
}
