#include "runtime/state/container.h"

#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

#define CONFIG_FILE "config.json"
#define PROFILE_FILE "profile.json"
#define CHANGES_FILE "changes.json"
/* Locked by whoever waits for the exclusive lock. */
#define QUEUE_FILE "queue.lock"

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

/* Names that start with a dot are the state root's own. */
int container_check_id(const char *id, struct error *err)
{
	if (!*id || id[0] == '.' || id[strspn(id, ID_CHARACTERS)] || strlen(id) > NAME_MAX)
		return refuse(
			err,
			"invalid container id \"%.100s\": use up to 255 letters, digits and _+-. and do not start with a dot",
			id);
	return 0;
}

void container_close(struct container *container)
{
	/* A child may still hold a copy of the descriptor, and with it the lock. */
	container_unlock(container);
	close_fd(&container->dir);
	if (container->listener > 0)
		close_fd(&container->listener);
}

static int fail_missing(const char *id, struct error *err)
{
	return fail_saying(err, -ENOENT, "container %s does not exist", id);
}

int container_open_folder(struct arena *arena, const char *root, const char *id,
			  struct container *container, struct error *err)
{
	struct stat status;

	*container = (struct container){arena, root, id, -1};
	if (container_check_id(id, err) < 0)
		return err->code;
	const char *path = arena_printf(arena, "%s/%s", root, id);
	auto_close int dir = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	if (dir < 0)
		return dir == -ENOENT ? fail_missing(id, err) : fail(err, dir, "open %s", path);
	/* What is stored there names hooks to run and processes to kill. */
	if (geteuid() != 0 && (fstat(dir, &status) < 0 || status.st_uid != geteuid()))
		return fail_saying(err, -EACCES, "%s belongs to another user", path);
	container->dir = take_fd(&dir);
	return 0;
}

int container_open(struct arena *arena, const char *root, const char *id, enum container_lock lock,
		   struct container *container, struct error *err)
{
	int result = container_open_folder(arena, root, id, container, err)
			     ?: container_lock(container, lock, err);

	if (result < 0)
		container_close(container);
	return result;
}

/* flock() lets in every new reader, so one that waits for all of them may wait for ever. */
static int lock_exclusively(int dir)
{
	if (flock(dir, LOCK_EX | LOCK_NB) == 0)
		return 0;
	auto_close int queue = open_at(dir, QUEUE_FILE, O_RDONLY);
	if (queue >= 0)
		TEMP_FAILURE_RETRY(flock(queue, LOCK_EX));
	return TEMP_FAILURE_RETRY(flock(dir, LOCK_EX));
}

void container_wait_in_queue(const struct container *container)
{
	auto_close int queue = open_at(container->dir, QUEUE_FILE, O_RDONLY | O_CREAT);

	if (queue >= 0)
		TEMP_FAILURE_RETRY(flock(queue, LOCK_SH));
}

int container_lock(struct container *container, enum container_lock lock, struct error *err)
{
	if ((lock == LOCK_SHARED && TEMP_FAILURE_RETRY(flock(container->dir, LOCK_SH)) < 0) ||
	    (lock == LOCK_EXCLUSIVE && lock_exclusively(container->dir) < 0))
		return fail(err, -errno, "lock container %s", container->id);

	int result = record_read(container->arena, container->dir, &container->record, err);
	if (result == -ENOENT)
		return fail_missing(container->id, err);
	return result < 0 ? fail_within(err, "container %s", container->id) : 0;
}

void container_unlock(struct container *container)
{
	if (container->dir >= 0)
		flock(container->dir, LOCK_UN);
}

bool container_is_deleted(const struct container *container)
{
	struct stat status;

	return fstat(container->dir, &status) == 0 && status.st_nlink == 0;
}

int container_fail_taken(const char *id, struct error *err)
{
	return fail_saying(err, -EEXIST, "container %s already exists", id);
}

int container_move(struct container *container, const char *root, const char *id, struct error *err)
{
	const char *from = arena_printf(container->arena, "%s/%s", container->root, container->id);
	const char *to = arena_printf(container->arena, "%s/%s", root, id);

	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) < 0)
		return errno == EEXIST ? container_fail_taken(id, err)
				       : fail(err, -errno, "move %s to %s", from, to);
	container->root = root;
	container->id = id;
	return 0;
}

int container_check_unused(struct arena *arena, const char *root, const char *id, struct error *err)
{
	if (container_check_id(id, err) < 0)
		return err->code;
	if (access(arena_printf(arena, "%s/%s", root, id), F_OK) == 0)
		return container_fail_taken(id, err);
	return 0;
}

static int read_stored(struct container *container, const char *name, const struct schema *schema,
		       void *out, struct error *err)
{
	if (schema_read_file(container->arena, container->dir, name, schema, out, err) < 0)
		return fail_within(err, "container %s", container->id);
	return 0;
}

static int write_stored(struct container *container, const char *name, const struct schema *schema,
			const void *in, struct error *err)
{
	auto_arena struct arena arena = {};
	int result = json_write_file(schema_encode(&arena, schema, in), container->dir, name);

	return result < 0
		       ? fail(err, result, "write %s/%s/%s", container->root, container->id, name)
		       : 0;
}

int container_read_config(struct container *container, struct error *err)
{
	if (container->config)
		return 0;
	struct oci_config *config = arena_new(container->arena, struct oci_config);
	struct profile *profile = arena_new(container->arena, struct profile);
	if (read_stored(container, CONFIG_FILE, &oci_config_schema, config, err) < 0 ||
	    read_stored(container, PROFILE_FILE, &stored_profile_schema, profile, err) < 0)
		return err->code;
	container->config = config;
	container->profile = profile;
	return 0;
}

int container_read_changes(struct container *container, change_list *changes, struct error *err)
{
	*changes = (change_list){};
	return read_stored(container, CHANGES_FILE, &change_list_schema, changes, err);
}

int container_write_origins(struct container *container, const change_list *changes,
			    struct error *err)
{
	return write_stored(container, PROFILE_FILE, &stored_profile_schema, container->profile,
			    err)
		       ?: write_stored(container, CHANGES_FILE, &change_list_schema, changes, err);
}

int container_write_config(struct container *container, struct error *err)
{
	return write_stored(container, CONFIG_FILE, &oci_config_schema, container->config, err);
}

int container_write_record(struct container *container, struct error *err)
{
	return record_write(container->dir, &container->record, err);
}

int container_list(struct arena *arena, const char *root, string_list *ids, struct error *err)
{
	auto_closedir DIR *listing = opendir(root);

	*ids = (string_list){};
	if (!listing)
		return errno == ENOENT ? 0 : fail(err, -errno, "list %s", root);
	for (struct dirent *entry; (entry = next_entry(listing));)
		if (entry->d_name[0] != '.' &&
		    (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
			*array_push(arena, ids) = arena_string(arena, entry->d_name);
	if (errno)
		return fail(err, -errno, "list %s", root);
	string_list_sort(ids);
	return 0;
}
