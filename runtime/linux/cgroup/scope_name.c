/* The names of a container's slice and scope, and the cgroup that systemd derives from them. */
#include "runtime/linux/cgroup/scope.h"

#define MAX_UNIT_NAME 255
#define UNIT_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789:-_.\\"

/* systemd keeps its folders apart from the kernel's files with an underscore. */
static const char *folder_name(struct arena *arena, const char *unit)
{
	static const char *const reserved[] = {"cpu.slice",	"cpuacct.slice", "cpuset.slice",
					       "io.slice",	"blkio.slice",	 "memory.slice",
					       "devices.slice", "pids.slice"};
	bool clashes = unit[0] == '_' || unit[0] == '.' || text_after(unit, "cgroup.");

	for_each_in_array(name, reserved)
		clashes |= text_is(unit, *name);
	return arena_printf(arena, "%s%s", clashes ? "_" : "", unit);
}

/* "a-b.slice" is in "a.slice". NULL if `slice` is not a slice's name. */
static const char *slice_path(struct arena *arena, const char *slice)
{
	const char *suffix = strrchr(slice, '.'), *path = "";

	if (text_is(slice, "-.slice"))
		return path;
	if (!text_is(suffix, ".slice") || suffix == slice || suffix[-1] == '-' || slice[0] == '-' ||
	    strstr(slice, "--") || slice[strspn(slice, UNIT_CHARACTERS)] ||
	    strlen(slice) > MAX_UNIT_NAME)
		return NULL;
	for (const char *end = slice; end <= suffix; end++) {
		if (*end != '-' && end != suffix)
			continue;
		const char *parent = arena_printf(arena, "%.*s.slice", (int)(end - slice), slice);
		path = arena_printf(arena, "%s/%s", path, folder_name(arena, parent));
	}
	return path;
}

static const char *escape(struct arena *arena, const char *text)
{
	auto_buffer struct buffer escaped = {};

	for (; *text; text++)
		buffer_printf(&escaped, strchr(UNIT_CHARACTERS, *text) ? "%c" : "\\x%02x",
			      (unsigned char)*text);
	return arena_string(arena, buffer_text(&escaped));
}

int scope_name_parse(struct arena *arena, const struct cgroup_request *request, bool user_manager,
		     struct scope_name *name, struct error *err)
{
	const char *slice = "", *stem = request->name;

	if (!text_is_empty(request->path)) {
		char *rest = arena_string(arena, request->path);
		slice = strsep(&rest, ":");
		const char *prefix = strsep(&rest, ":");
		if (text_is_empty(rest) || strchr(rest, ':') || strchr(request->path, '/'))
			return refuse(
				err,
				"linux.cgroupsPath: the systemd driver needs SLICE:PREFIX:NAME, not \"%s\"",
				request->path);
		if (text_is(strrchr(rest, '.'), ".slice"))
			return refuse(err, "linux.cgroupsPath: a container cannot be the slice %s",
				      rest);
		stem = arena_printf(arena, "%s-%s", prefix, rest);
	}
	name->slice = *slice ? slice : user_manager ? "user.slice" : "system.slice";
	name->unit = arena_printf(arena, "%s.scope", escape(arena, stem));
	const char *parent = slice_path(arena, name->slice);
	if (!parent)
		return refuse(err, "linux.cgroupsPath: \"%s\" is not the name of a slice", slice);
	if (strlen(name->unit) > MAX_UNIT_NAME)
		return refuse(err, "the name of the unit %s is too long for systemd", name->unit);
	name->path = arena_printf(arena, "%s/%s", parent, folder_name(arena, name->unit));
	return 0;
}
