#include "sandbox/root/programs.h"

#include <sys/stat.h>

#include "base/path.h"
#include "sandbox/storage/disk.h"

static string_list callers_folders(struct arena *arena)
{
	string_list folders = {};

	for (char *rest = arena_string(arena, getenv("PATH") ?: ""); rest;) {
		const char *folder = strsep(&rest, ":");
		if (folder[0] == '/')
			*array_push(arena, &folders) = path_clean(arena, folder);
	}
	return folders;
}

const char *sandbox_search_path(struct arena *arena, const struct sandbox_mounts *mounts)
{
	const string_list folders = callers_folders(arena);
	auto_buffer struct buffer path = {};

	for_each(folder, folders)
		for_each(mount, mounts->own)
			if (mount_is_bind(mount) && path_is_within(*folder, mount->destination) &&
			    text_is(path_resolve(arena, mount->destination), mount->source))
				buffer_printf(&path, "%s:", *folder);
	return arena_printf(arena, "%s" SYSTEM_PATH, buffer_text(&path));
}

static bool is_program(const char *path)
{
	struct stat about;

	return stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0;
}

const char *find_callers_program(struct arena *arena, const char *program)
{
	const string_list folders = callers_folders(arena);

	if (strchr(program, '/'))
		return is_program(program) ? program : NULL;
	for_each(folder, folders) {
		const char *path = path_absolute(arena, *folder, program);
		if (is_program(path))
			return path;
	}
	return NULL;
}

static const char *parent_of(struct arena *arena, const char *path)
{
	return path_clean(arena, arena_printf(arena, "%s/..", path));
}

/* Whether it holds much more than one installation, so that nobody should be told to mount it. */
static bool is_too_wide(struct arena *arena, const char *folder)
{
	const char *home = path_clean(arena, getenv("HOME") ?: "/");

	return path_is_within(home, folder) || path_last(folder) == folder + 1 ||
	       text_is(path_last(folder), ".local") || text_is(path_last(folder), ".cargo");
}

/* The folder that holds the program and what it needs, or NULL if that is the system's. */
static const char *installation_of(struct arena *arena, const char *program)
{
	const char *folder = parent_of(arena, program), *prefix = parent_of(arena, folder);
	const char *resolved = path_resolve(arena, folder);

	if (!resolved || path_is_within(resolved, "/usr"))
		return NULL;
	if ((text_is(path_last(folder), "bin") || text_is(path_last(folder), "shims")) &&
	    !is_too_wide(arena, prefix))
		return prefix;
	return is_too_wide(arena, folder) ? program : folder;
}

/* The options that would bring in the caller's program `found`, or NULL if it needs none. */
static const char *mounts_for(struct arena *arena, const char *found)
{
	const char *target = path_resolve(arena, found);
	const char *first = installation_of(arena, path_clean(arena, found));
	const char *second = target ? installation_of(arena, target) : NULL;
	auto_buffer struct buffer options = {};

	if (first)
		buffer_printf(&options, " --mount %s:%s", first, first);
	if (second && !(first && path_is_within(second, first)))
		buffer_printf(&options, " --mount %s:%s", second, second);
	return options.size ? arena_printf(arena, "for %s, add%s", found, options.bytes) : NULL;
}

static const char *image_of(struct arena *arena, const struct oci_config *config)
{
	const char *disk = config ? disk_of(arena, config) : NULL;
	struct disk_facts facts;

	if (!disk || disk_describe(arena, disk, &facts, &(struct error){}) < 0)
		return NULL;
	return facts.image_name;
}

const char *program_start_failure(struct arena *arena, const struct oci_config *config,
				  const char *program, int error_number)
{
	if (error_number != ENOENT)
		return arena_printf(arena, "cannot run %s: %s", program, strerror(error_number));

	const char *found = find_callers_program(arena, program);
	if (found && found[0] != '/')
		return arena_printf(arena,
				    "%s: not found in the sandbox; copy it in with --input %s",
				    program, program);
	const char *other_cause = strchr(program, '/') ? ", or its interpreter is not" : "";
	const char *image = image_of(arena, config);
	/* The caller's own program would need the host's libraries. */
	if (image)
		return arena_printf(arena, "%s: not found in the image %s%s", program, image,
				    other_cause);
	const char *advice = found ? mounts_for(arena, found) : NULL;
	if (advice)
		return arena_printf(arena, "%s: not found in the sandbox; %s", program, advice);
	return arena_printf(arena, "%s: not found in the sandbox%s", program, other_cause);
}

const char *sandbox_other_program(struct arena *arena, const struct sandbox_options *options,
				  const char *program)
{
	bool is_systems = !strchr(program, '/') && !options->rootfs && !options->image &&
			  !environment_get(&options->env, "PATH");
	const char *found = is_systems ? find_callers_program(arena, program) : NULL;
	const char *advice = found ? mounts_for(arena, found) : NULL;

	if (!advice)
		return NULL;
	for_each(mount, options->mounts) {
		const char *source = arena_copy(arena, *mount, strcspn(*mount, ":"));
		if (path_is_within(found, path_clean(arena, source)))
			return NULL;
	}
	return arena_printf(arena, "the sandbox ran the system's %s, not yours; %s", program,
			    advice);
}
