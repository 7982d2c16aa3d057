/* Writes a cgroup's settings. */

#include <inttypes.h>
#include <sys/sysinfo.h>

#include "runtime/linux/cgroup/scope.h"

void cgroup_note_unenforced(struct arena *arena, string_list *unenforced, const char *limit)
{
	if (!string_list_has(unenforced, limit))
		*array_push(arena, unenforced) = limit;
}

static bool is_not_offered(int code)
{
	return code == -ENOENT || code == -EACCES || code == -EPERM || code == -EROFS;
}

static int write_setting(const struct cgroup_setting *setting)
{
	const struct cgroup_directory *directory = setting->directory;
	int result =
		directory ? cgroup_write(directory->path, setting->file, setting->value) : -ENOENT;

	if (directory && setting->other_file && (result == -ENOENT || result == -EOPNOTSUPP))
		result = cgroup_write(directory->path, setting->other_file, setting->other_value);
	if (result != -ENOENT)
		return result;
	if (setting->flags & SETTING_OPTIONAL)
		return 0;
	struct sysinfo host;
	return setting->flags & SETTING_SWAP && sysinfo(&host) == 0 && host.totalswap == 0 ? 0
											   : result;
}

static int explain_failure(const struct cgroup_setting *setting, int code, struct error *err)
{
	const char *file = setting->file, *value = setting->value;

	if (!setting->directory)
		return fail_saying(err, code, "set %s to %s: the container has no cgroup for it",
				   file, value);
	const char *path = setting->directory->path;
	if (code == -ENOENT)
		return fail_saying(
			err, code,
			"set %s to %s: cgroup %s has no such file; the kernel lacks it, or its controller is not enabled there",
			file, value, path);
	if (code == -EBUSY && text_after(file, "memory."))
		return fail_saying(err, code, "set %s to %s: the container uses more than that",
				   file, value);
	return fail(err, code, "set %s to %s in cgroup %s", file, value, path);
}

/*
 * The kernel checks some values against others: memory against swap, a quota against its period
 * and its burst. Which has to go first depends on the old values, so it gets a second turn.
 */
int cgroup_apply(struct arena *arena, const cgroup_settings *settings, bool rootless,
		 string_list *unenforced, struct error *err)
{
	cgroup_settings rejected = {};

	for_each(setting, *settings) {
		int result = write_setting(setting);
		if (result == 0 ||
		    (is_not_offered(result) && string_list_has(unenforced, setting->limit)))
			continue;
		if (result == -EINVAL)
			*array_push(arena, &rejected) = *setting;
		else if (result == -ENOENT && setting->flags & SETTING_NO_SWAP)
			cgroup_note_unenforced(arena, unenforced, "swap");
		else if (rootless && is_not_offered(result))
			cgroup_note_unenforced(arena, unenforced, setting->limit);
		else
			return explain_failure(setting, result, err);
	}
	for_each(setting, rejected) {
		int result = write_setting(setting);
		if (result < 0)
			return explain_failure(setting, result, err);
	}
	return 0;
}

/* What would put back the present values, of the files that hold just one. */
static cgroup_settings present_values(struct arena *arena, const cgroup_settings *settings)
{
	cgroup_settings present = {};

	for_each(setting, *settings) {
		if (!setting->directory || strchr(setting->value, ':'))
			continue;
		const char *value =
			cgroup_read_text(arena, setting->directory->path, setting->file);
		if (value && !strchr(value, '\n'))
			*array_push(arena, &present) =
				(struct cgroup_setting){setting->directory, setting->limit,
							setting->file, *value ? value : "\n"};
	}
	return present;
}

/* The kernel judges the values before systemd keeps them, and systemd then writes them rounded. */
static int apply_everywhere(struct arena *arena, const struct cgroup *cgroup,
			    const cgroup_settings *settings, struct error *err)
{
	string_list unenforced = {};

	if (cgroup_apply(arena, settings, false, &unenforced, err) < 0)
		return err->code;
	for_each(limit, unenforced)
		warning("this host cannot enforce the limit on %s", *limit);
	if (!cgroup->unit)
		return 0;
	return scope_update(cgroup, settings, err)
		       ?: cgroup_apply(arena, settings, false, &unenforced, err);
}

int cgroup_update(const struct cgroup *cgroup, const struct oci_resources *resources,
		  struct error *err)
{
	auto_arena struct arena arena = {};
	cgroup_settings settings = {};
	int64_t limit = resources->memory.limit.value;

	if (cgroup_translate(&arena, cgroup, resources, &settings, err) < 0)
		return err->code;
	/* v2 would meet a limit below the usage by killing. */
	if (resources->memory.check_before_update.value && limit > 0) {
		struct cgroup_stats stats;
		cgroup_read_stats(&arena, cgroup, CGROUP_STATS_MEMORY, &stats);
		uint64_t usage = stats.memory.memory.usage.value;
		if (usage >= (uint64_t)limit)
			return fail_saying(err, -EBUSY,
					   "set the memory limit to %" PRId64
					   ": the container uses more than that, %" PRIu64,
					   limit, usage);
	}
	cgroup_settings before = present_values(&arena, &settings);
	int result = apply_everywhere(&arena, cgroup, &settings, err);
	if (result < 0)
		cgroup_apply(&arena, &before, true, &(string_list){}, &(struct error){});
	return result;
}
