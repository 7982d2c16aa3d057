#include "runtime/linux/mount/mapped_overlay.h"

#include <sched.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/namespaces.h"

#define WRITABLE "rw"

/* As `name` in the working directory. */
static int show_mapped(const char *path, const char *name, int user_namespace)
{
	auto_close int tree = mount_clone_mapped(AT_FDCWD, path, user_namespace, false);

	if (tree < 0 || mkdir(name, 0700) < 0)
		return tree < 0 ? tree : or_errno(-1);
	auto_close int target = open_at(AT_FDCWD, name, O_PATH | O_DIRECTORY);
	return target < 0 ? target : mount_attach(tree, target);
}

/* One by one, since each may be a mount of its own, as those of the erofs snapshotter are. */
static int map_layers(struct arena *arena, const char *layers, int user_namespace,
		      string_list *parameters, struct error *err)
{
	auto_buffer struct buffer names = {};
	size_t count = 0;

	for (char *rest = arena_string(arena, layers); rest;) {
		const char *layer = strsep(&rest, ":");
		/* An empty one is the "::" before the layers that hold only data. */
		const char *name = *layer ? arena_printf(arena, "%zu", count++) : "";

		if (*layer && *layer != '/')
			return refuse(err, "its layer %s has no absolute path", layer);
		int result = *layer ? show_mapped(layer, name, user_namespace) : 0;
		if (result < 0)
			return fail(err, result, "map the ids of the layer %s", layer);
		buffer_printf(&names, "%s%s", name, rest ? ":" : "");
	}
	*array_push(arena, parameters) = arena_printf(arena, "lowerdir=%s", buffer_text(&names));
	return 0;
}

/* The two have to be on one mount, so that is one of the folder that holds both. */
static int map_upper(struct arena *arena, const struct mapped_overlay *overlay, const char *upper,
		     string_list *parameters, struct error *err)
{
	const char *work = environment_get(&overlay->file_system.parameters, "workdir") ?: "";

	if (*upper != '/' || *work != '/')
		return refuse(err, "its upper folder %s has no absolute path", upper);
	upper = path_clean(arena, upper);
	work = path_clean(arena, arena_printf(arena, "%s/%s", work, overlay->work_name));
	char *holder = arena_string(arena, upper);
	while (*holder && !path_is_within(work, holder))
		*strrchr(holder, '/') = '\0';
	if (mkdir(work, 0700) < 0 && errno != EEXIST)
		return fail(err, -errno, "make %s", work);
	int result = show_mapped(*holder ? holder : "/", WRITABLE, overlay->user_namespace);
	if (result < 0)
		return fail(err, result, "map the ids of the upper folder %s", upper);
	*array_push(arena, parameters) =
		arena_printf(arena, "upperdir=" WRITABLE "%s", upper + strlen(holder));
	*array_push(arena, parameters) =
		arena_printf(arena, "workdir=" WRITABLE "%s", work + strlen(holder));
	return 0;
}

/* In a mount namespace that ends with this child, as an overlay keeps its own hold on its parts. */
static int open_overlay(const void *context, struct error *err)
{
	const struct mapped_overlay *overlay = context;
	struct file_system mapped = overlay->file_system;
	auto_arena struct arena arena = {};
	int result = 0;

	if (mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0 ||
	    mount("tmpfs", "/proc", "tmpfs", 0, "mode=700") < 0 || chdir("/proc") < 0)
		return fail(err, -errno, "make room for the overlay's parts");
	mapped.parameters = (string_list){};
	for_each(parameter, overlay->file_system.parameters) {
		const char *layers = text_after(*parameter, "lowerdir=");
		const char *upper = text_after(*parameter, "upperdir=");

		if (layers)
			result = map_layers(&arena, layers, overlay->user_namespace,
					    &mapped.parameters, err);
		else if (overlay->work_name && upper)
			result = map_upper(&arena, overlay, upper, &mapped.parameters, err);
		else if (!overlay->work_name || !text_after(*parameter, "workdir="))
			*array_push(&arena, &mapped.parameters) = *parameter;
		if (result < 0)
			return result;
	}
	return mount_new(&mapped, err);
}

int mapped_overlay_open(const struct mapped_overlay *overlay, struct error *err)
{
	return open_in_namespaces(NEW_NAMESPACE, CLONE_NEWNS, open_overlay, overlay, err);
}
