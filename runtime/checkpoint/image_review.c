/* Checks and mends the files that CRIU has written. */
#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/image_entries.h"
#include "runtime/checkpoint/obstacles/obstacles.h"
#include "runtime/checkpoint/supply.h"

int image_untie_init(struct arena *arena, int dir, struct error *err)
{
	struct image_entries tree, cores = {};

	if (image_entries_read(arena, dir, "pstree.img", &criu__process__descriptor, &tree, err) <
	    0)
		return err->code;
	const Criu__Process *init = tree.messages.count ? tree.messages.items[0] : NULL;
	if (init && image_entries_read(arena, dir, arena_printf(arena, "core-%u.img", init->pid),
				       &criu__core__descriptor, &cores, err) < 0)
		return err->code;
	if (cores.messages.count == 0)
		return fail(err, -EBADMSG, "find the init in the image");
	Criu__Core *core = cores.messages.items[0];
	if (!core->thread || !core->thread->has_parent_death_signal)
		return 0;
	core->thread->has_parent_death_signal = false;
	return image_entries_write(dir, &cores, err);
}

static Criu__IdRange **encode_ids(struct arena *arena, const oci_id_map *map)
{
	ARRAY(Criu__IdRange *) ranges = {};

	for_each(part, *map) {
		Criu__IdRange *range = arena_new(arena, Criu__IdRange);
		criu__id_range__init(range);
		range->inside = part->container_id;
		range->outside = part->host_id;
		range->count = part->size;
		*array_push(arena, &ranges) = range;
	}
	return ranges.items;
}

int image_copy_with_ids(struct arena *arena, int from, int to, const char *name,
			const struct oci_linux *os, struct error *err)
{
	struct image_entries namespaces;

	if (image_entries_read(arena, from, name, &criu__user_namespace__descriptor, &namespaces,
			       err) < 0)
		return err->code;
	for_each(message, namespaces.messages) {
		Criu__UserNamespace *namespace = *message;
		namespace->users = encode_ids(arena, &os->uid_mappings);
		namespace->n_users = os->uid_mappings.count;
		namespace->groups = encode_ids(arena, &os->gid_mappings);
		namespace->n_groups = os->gid_mappings.count;
	}
	return image_entries_write(to, &namespaces, err);
}

typedef ARRAY(Criu__NamedFile *) named_files;

static int compare_ids(const void *one, const void *other)
{
	uint32_t first = (*(Criu__Nameless *const *)one)->id;
	uint32_t second = (*(Criu__Nameless *const *)other)->id;

	return (first > second) - (first < second);
}

static const Criu__Nameless *find_nameless(const struct image_entries *sorted, uint32_t id)
{
	const Criu__Nameless *wanted = &(Criu__Nameless){.id = id};
	Criu__Nameless **found =
		sorted->messages.count == 0
			? NULL
			: bsearch(&wanted, sorted->messages.items, sorted->messages.count,
				  sizeof(void *), compare_ids);

	return found ? *found : NULL;
}

/* A timer that repeats shows no time left until its ticks are read, and would come back stopped. */
static bool mend_timer(Criu__Timer *timer)
{
	if (timer->ticks == 0 || timer->seconds_left > 0 || timer->nanoseconds_left > 0)
		return false;
	timer->seconds_left = timer->period_seconds;
	timer->nanoseconds_left = timer->period_nanoseconds;
	return true;
}

static int compare_paths(const void *one, const void *other)
{
	return strcmp((*(Criu__NamedFile *const *)one)->path,
		      (*(Criu__NamedFile *const *)other)->path);
}

/* CRIU lists a file once for each time that it was opened, so they are sorted first. */
static int note_named(struct subject *subject, named_files *files, struct error *err)
{
	const char *last = NULL;
	int is_held = false;

	if (files->count > 0)
		qsort(files->items, files->count, sizeof(void *), compare_paths);
	for_each(item, *files) {
		Criu__NamedFile *file = *item;
		const struct subject_mount *mount = subject_mount(subject, file->mount);
		bool is_new = !text_is(file->path, last);

		if (!mount)
			continue;
		last = file->path;
		if (is_new && mount->origin == ORIGIN_TMPFS &&
		    inode_numbers_note(subject, mount, file, err) < 0)
			return err->code;
		if (is_new && (is_held = held_files_take(subject, mount, file, err)) < 0)
			return is_held;
		if (!is_held)
			continue;
		/* CRIU is not to insist that it is as it was. */
		file->has_may_be_inherited = file->may_be_inherited = true;
		/* What is handed is opened through its link in /proc. */
		file->flags &= ~O_NOFOLLOW;
		file->has_mode = false;
		/* A running program cannot be written to, and would crash if it had been. */
		if (file->n_build_id == 0)
			file->has_size = false;
	}
	return 0;
}

int image_review_files(struct subject *subject, struct error *err)
{
	struct arena *arena = subject->arena;
	int image_dir = subject->request->options.image_dir;
	struct image_entries files, nameless;
	named_files named = {};
	bool has_changed = false;

	if (image_entries_read(arena, image_dir, "files.img", &criu__file__descriptor, &files,
			       err) < 0 ||
	    image_entries_read(arena, image_dir, "remap-fpath.img", &criu__nameless__descriptor,
			       &nameless, err) < 0)
		return err->code;
	if (nameless.messages.count > 0)
		qsort(nameless.messages.items, nameless.messages.count, sizeof(void *),
		      compare_ids);
	for_each(message, files.messages) {
		Criu__File *file = *message;
		const Criu__Nameless *lost_name = find_nameless(&nameless, file->id);

		if (obstacles_in_file(subject, file, lost_name, err) < 0)
			return err->code;
		if (file->timer)
			has_changed |= mend_timer(file->timer);
		/* CRIU would make and remove it under its old name, even if that is another's. */
		if (file->named && S_ISDIR(file->named->mode) && lost_name &&
		    lost_name->kind == CRIU__NAMELESS__KIND__DELETED) {
			const char *path = file->named->path;
			file->named->path =
				arena_printf(arena, "%.*s.runcage-deleted-%u",
					     (int)(path_last(path) - path), path, file->id);
			has_changed = true;
		}
		if (file->named && file->named->has_mount && !lost_name)
			*array_push(arena, &named) = file->named;
	}
	if (note_named(subject, &named, err) < 0)
		return err->code;
	has_changed |= subject->manifest->held_files.count > 0;
	return has_changed ? image_entries_write(image_dir, &files, err) : 0;
}
