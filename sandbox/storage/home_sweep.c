/* Clears away the homes that nothing refers to. */
#include <sys/file.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/hibernation/hibernation.h"
#include "sandbox/storage/home_layout.h"
#include "sandbox/storage/store.h"

/* NULL unless that part of the store exists. */
static const char *find_part(struct arena *arena, const char *part)
{
	const char *path = NULL;

	return store_locate(arena, part, &path, &(struct error){}) < 0 ? NULL
								       : path_resolve(arena, path);
}

/* One in another PID namespace cannot be looked at, and so lives until the next boot. */
static bool maker_has_ended(struct arena *arena, const char *mark)
{
	char *rest = arena_string(arena, path_read_link(arena, AT_FDCWD, mark) ?: "");

	if (!*rest || strtoull(rest, &rest, 10) != own_pid_namespace())
		return false;
	/* It may have settled the home since the mark was read. */
	return process_named_has_ended(rest, &rest) && path_read_link(arena, AT_FDCWD, mark);
}

void homes_sweep_unfinished(void)
{
	auto_arena struct arena arena = {};
	const char *makers = find_part(&arena, MAKERS), *boot = home_boot(&arena);
	const string_list marks =
		store_list(&arena, makers && boot ? path_absolute(&arena, makers, boot) : NULL);

	for_each(mark, marks) {
		const char *homes =
			maker_has_ended(&arena, *mark) ? find_part(&arena, HOMES) : NULL;
		if (!homes)
			continue;
		const struct named_home home = {
			.path = path_absolute(&arena, homes, path_last(*mark))};
		if (home_remove(&arena, &home, &(struct error){}) == 0)
			unlink(*mark);
	}
}

/* Removes the names that lead nowhere, and returns the others by where they lead. */
static string_map sweep_names(struct arena *arena)
{
	const string_list roots = store_list(arena, find_part(arena, NAMES));
	string_map named = {};

	for_each(root, roots) {
		const string_list names = store_list(arena, *root);
		for_each(name, names) {
			const char *home = path_read_link(arena, AT_FDCWD, *name);
			if (home && access(home, F_OK) < 0 && errno == ENOENT)
				unlink(*name);
			else if (home)
				*array_push(arena, &named) =
					(struct string_pair){path_last(home), *name};
		}
		rmdir(*root);
	}
	return named;
}

void homes_sweep(void)
{
	auto_arena struct arena arena = {};
	const char *boot = home_boot(&arena);
	const string_list homes = store_list(&arena, find_part(&arena, HOMES));
	const string_list boots = store_list(&arena, find_part(&arena, MAKERS));

	if (!boot)
		return;
	homes_sweep_unfinished();
	const string_map named = sweep_names(&arena);
	for_each(path, homes) {
		auto_named_home struct named_home home = {.path = *path, .lock = -1};
		if (text_after(path_last(*path), boot))
			continue;
		home.name = string_map_get(&named, path_last(*path));
		home.lock = open_at(AT_FDCWD, *path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
		if (flock(home.lock, LOCK_EX | LOCK_NB) < 0)
			continue;
		home_examine(&arena, &home);
		if (!home.is_of_this_boot && home.state != HOME_IN_USE &&
		    !(home.name && home.state == HOME_WAITS))
			home_remove(&arena, &home, &(struct error){});
	}
	for_each(marks, boots)
		if (!text_is(path_last(*marks), boot))
			remove_tree_at(AT_FDCWD, *marks);
	image_store_sweep();
}
