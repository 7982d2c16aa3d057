/* A home's name, by which its session is found again, and what state that is in. */
#include <stdio.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home_layout.h"
#include "sandbox/storage/store.h"

/* In a home that has a name. */
#define NOTE_FILE "home.json"
#define NOTE_VERSION 1
#define DUMP_LINK "hibernated"
/* While it is no container's lease, its disk may be left attached without being in use. */
#define LENT_MARK "lent"

struct note {
	uint32_t version;
	/* Its container's last boot, and its first init then. */
	const char *boot;
	struct process_identity init;
	/* Milliseconds since 1970. */
	optional_i64 ends_at;
};

#define FIELD(...) SCHEMA_FIELD(struct note, __VA_ARGS__)
STRUCT_SCHEMA(note_schema, struct note) = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(boot, "boot", schema_string, SCHEMA_REQUIRED),
	FIELD(init.pid, "pid", schema_int),
	FIELD(init.start_time, "startTime", schema_u64),
	FIELD(ends_at, "endsAt", schema_optional_i64),
	{},
};

/* What has to be added to a deadline to give the wall clock's time. */
static int64_t wall_clock_offset(void)
{
	return clock_wall_ms() - clock_now_ms();
}

static const char *names_of(struct arena *arena, const char *root)
{
	const char *names = NULL;

	if (store_locate(arena, NAMES, &names, &(struct error){}) < 0)
		return NULL;
	return path_absolute(arena, names, home_hash(arena, path_clean(arena, root)));
}

int home_list_names(struct arena *arena, const char *root, string_list *ids, struct error *err)
{
	const char *names = names_of(arena, root);

	if (names && access(names, R_OK) < 0 && errno != ENOENT && errno != ENOTDIR &&
	    errno != EACCES)
		return fail(err, -errno, "list %s", names);
	*ids = store_list(arena, names);
	for_each(id, *ids)
		*id = path_last(*id);
	string_list_sort(ids);
	return 0;
}

/* Its keeper holds a lock on the dump, which shows in every namespace. */
static bool dump_is_held(const char *dump)
{
	auto_close int folder = open_at(AT_FDCWD, dump, O_RDONLY | O_DIRECTORY);

	return folder >= 0 && flock(folder, LOCK_SH | LOCK_NB) < 0;
}

/* When in doubt, it waits or is in use. */
void home_examine(struct arena *arena, struct named_home *home)
{
	const char *disk = path_absolute(arena, home->path, DISK_NAME), *boot = home_boot(arena);
	struct disk_facts facts = {};
	struct note note = {};
	struct error ignored;

	schema_read_file(arena, AT_FDCWD, path_absolute(arena, home->path, NOTE_FILE), &note_schema,
			 &note, &ignored);
	home->is_of_this_boot = !boot || text_is(note.boot, boot);
	home->dump = path_resolve(arena, path_absolute(arena, home->path, DUMP_LINK));
	disk_describe(arena, disk, &facts, &ignored);
	home->disk = access(disk, F_OK) == 0 && !facts.in_memory ? disk : NULL;
	if (note.ends_at.set)
		set_optional(home->ends_at, note.ends_at.value - wall_clock_offset());

	auto_close int init = home->is_of_this_boot ? process_open(&note.init) : -ESRCH;
	bool is_lent = access(path_absolute(arena, home->path, LENT_MARK), F_OK) == 0;
	if (note.version > NOTE_VERSION || init != -ESRCH || (facts.is_attached && !is_lent) ||
	    (home->dump && dump_is_held(home->dump)))
		home->state = HOME_IN_USE;
	else if (home->ends_at.set && clock_now_ms() >= home->ends_at.value)
		home->state = HOME_HAS_EXPIRED;
	else
		home->state = home->disk || home->dump ? HOME_WAITS : HOME_IS_EMPTY;
}

static bool container_has_home(struct arena *arena, const char *root, const char *id,
			       const char *home)
{
	auto_container struct container container = NO_CONTAINER;
	int result = container_open(arena, root, id, UNLOCKED, &container, &(struct error){});

	return result == 0 ? string_list_has(&container.record.leases, home) : result != -ENOENT;
}

bool home_find(struct arena *arena, const char *root, const char *id, bool locks,
	       struct named_home *home)
{
	const char *names = names_of(arena, root);

	*home = (struct named_home)NO_NAMED_HOME;
	if (!names || container_check_id(id, &(struct error){}) < 0)
		return false;
	home->name = path_absolute(arena, names, id);
	home->lock = open_at(AT_FDCWD, home->name, O_RDONLY | O_DIRECTORY);
	if (home->lock < 0 || (locks && TEMP_FAILURE_RETRY(flock(home->lock, LOCK_EX)) < 0))
		return false;
	/* Whoever had the lock may have removed it. */
	home->path = path_read_link(arena, AT_FDCWD, home->name);
	if (!home->path || !is_open_on(home->lock, home->path))
		return false;
	home_examine(arena, home);
	if (home->is_of_this_boot && container_has_home(arena, root, id, home->path))
		home->state = HOME_IN_USE;
	return true;
}

static int write_note(const struct container *container, const char *home, optional_i64 ends_at,
		      struct error *err)
{
	struct arena *arena = container->arena;
	struct note note = {NOTE_VERSION, home_boot(arena) ?: "", container->record.init};
	const char *path = path_absolute(arena, home, NOTE_FILE);

	if (ends_at.set)
		set_optional(note.ends_at, ends_at.value + wall_clock_offset());
	int result = json_write_file(schema_encode(arena, &note_schema, &note), AT_FDCWD, path);
	return result < 0 ? fail(err, result, "write %s", path) : 0;
}

/* An empty one of this boot's may be in use where that cannot be seen, so it only loses the name.
 */
static int free_name(struct arena *arena, const char *root, const char *id, struct error *err)
{
	auto_named_home struct named_home other = NO_NAMED_HOME;
	bool exists = home_find(arena, root, id, true, &other);

	if (exists && other.state <= HOME_WAITS)
		return fail_saying(err, -EEXIST, "another mount namespace has a session %s in %s",
				   id, root);
	if (exists && !(other.is_of_this_boot && other.state == HOME_IS_EMPTY))
		return home_remove(arena, &other, err);
	unlink(other.name);
	return 0;
}

static int make_name(const char *names, const char *name, const char *home)
{
	int result = or_errno(symlink(home, name));

	/* A sweep removes the folder when it is empty. */
	for (int tries = 0; result == -ENOENT && tries < 3; tries++)
		result = make_directories(names, 0700) ?: or_errno(symlink(home, name));
	return result;
}

int home_name(struct container *container, optional_i64 ends_at, struct error *err)
{
	struct arena *arena = container->arena;
	struct record *record = &container->record;
	const struct record unnamed = *record;
	const char *home = home_of(&record->leases), *names = names_of(arena, container->root);

	if (!home || !names)
		return 0;
	const char *name = path_absolute(arena, names, container->id);
	if ((path_read_link(arena, AT_FDCWD, name) &&
	     free_name(arena, container->root, container->id, err) < 0) ||
	    write_note(container, home, ends_at, err) < 0)
		return err->code;
	/* The record comes first, as for all that `delete` has to undo. */
	*array_push(arena, &record->leases) = name;
	record->image_link = path_absolute(arena, home, DUMP_LINK);
	if (container_write_record(container, err) == 0) {
		int result = make_name(names, name, home);
		if (result == 0)
			return 0;
		(void)fail(err, result, "make %s", name);
	}
	*record = unnamed;
	container_write_record(container, &(struct error){});
	return err->code;
}

int home_lend(struct arena *arena, const char *home, struct error *err)
{
	auto_close int mark =
		open_at(AT_FDCWD, path_absolute(arena, home, LENT_MARK), O_WRONLY | O_CREAT);

	return mark < 0 ? fail(err, mark, "write in %s", home) : 0;
}

int home_take_back(struct container *container, const struct named_home *home, struct error *err)
{
	struct arena *arena = container->arena;
	const struct record borrowing = container->record;
	struct record *record = &container->record;

	if (write_note(container, home->path, home->ends_at, err) < 0)
		return err->code;
	/* What is mounted in the home has to be returned before it. */
	record->leases = (string_list){};
	*array_push(arena, &record->leases) = home->path;
	for_each(lease, borrowing.leases)
		*array_push(arena, &record->leases) = *lease;
	*array_push(arena, &record->leases) = home->name;
	record->image_link = path_absolute(arena, home->path, DUMP_LINK);
	if (container_write_record(container, err) < 0) {
		*record = borrowing;
		return err->code;
	}
	home_forget_waiting(container, home);
	return 0;
}

void home_forget_waiting(const struct container *container, const struct named_home *home)
{
	image_store_update_link(container);
	unlink(path_absolute(container->arena, home->path, LENT_MARK));
	if (home->dump && !text_is(home->dump, container->record.hibernation.image))
		remove_tree_at(AT_FDCWD, home->dump);
}

int home_let_go(struct container *container, struct error *err)
{
	struct arena *arena = container->arena;
	struct record *record = &container->record;
	const char *home = home_of(&record->leases);
	string_list kept = {};

	for_each(lease, record->leases)
		if (*lease != home && !text_is(path_read_link(arena, AT_FDCWD, *lease), home))
			*array_push(arena, &kept) = *lease;
	record->leases = kept;
	record->image_link = NULL;
	return home_lend(arena, home, err) ?: container_write_record(container, err);
}
