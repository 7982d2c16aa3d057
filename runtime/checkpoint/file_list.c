#include "runtime/checkpoint/file_list.h"

#include "base/path.h"
#include "runtime/checkpoint/held_files.h"
#include "runtime/checkpoint/inode_numbers.h"
#include "runtime/checkpoint/obstacles/obstacles.h"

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

/* CRIU would make it under its old name and remove it again, even if that is now another's. */
static bool mend_deleted_folder(struct arena *arena, Criu__File *file)
{
	char **path = &file->named->path;

	if (!S_ISDIR(file->named->mode))
		return false;
	*path = arena_printf(arena, "%.*s.runcage-deleted-%u", (int)(path_last(*path) - *path),
			     *path, file->id);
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
		if (is_held)
			held_files_mark(file);
	}
	return 0;
}

int file_list_review(struct subject *subject, int image_dir, struct error *err)
{
	struct arena *arena = subject->arena;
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
		if (file->named && lost_name && lost_name->kind == CRIU__NAMELESS__KIND__DELETED)
			has_changed |= mend_deleted_folder(arena, file);
		if (file->named && file->named->has_mount && !lost_name)
			*array_push(arena, &named) = file->named;
	}
	if (note_named(subject, &named, err) < 0)
		return err->code;
	has_changed |= subject->manifest->held_files.count > 0;
	return has_changed ? image_entries_write(image_dir, &files, err) : 0;
}
