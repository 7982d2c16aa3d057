#include "runtime/linux/resctrl.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define MONITORS "/mon_groups/"
#define MAX_SCHEMATA_BYTES (1 << 20)

/* The class that `group` is, or that it monitors a part of. */
static const char *class_of(struct arena *arena, const char *group)
{
	const char *monitors = strstr(group, MONITORS);

	return monitors ? arena_copy(arena, group, monitors - group) : group;
}

/* In the order of writing. Where there is a memBwSchema, it replaces the other's line for that. */
static string_list schemata_lines(struct arena *arena, const struct oci_intel_rdt *rdt)
{
	string_list lines = {};
	char *cache = arena_string(arena, rdt->l3_cache_schema ?: "");
	char *bandwidth = arena_string(arena, rdt->mem_bw_schema ?: "");

	for (const char *line; (line = strsep(&cache, "\n"));)
		if (*line && !(*bandwidth && text_after(line, "MB:")))
			*array_push(arena, &lines) = line;
	for (const char *line; (line = strsep(&bandwidth, "\n"));)
		if (*line)
			*array_push(arena, &lines) = line;
	for_each(line, rdt->schemata)
		if (**line)
			*array_push(arena, &lines) = *line;
	return lines;
}

/* Adds "L3:0=0ff;1=3" as L3:0 -> ff and L3:1 -> 3, without the kernel's padding. */
static void add_domains(struct arena *arena, const char *line, string_map *domains)
{
	char *rest = arena_string(arena, line + strspn(line, " "));
	const char *resource = strsep(&rest, ":");

	for (char *value; (value = strsep(&rest, ";"));) {
		const char *domain = strsep(&value, "=");
		if (!value)
			continue;
		value += strspn(value, " 0");
		value += *value == 'x' ? strspn(value + 1, "0") + 1 : 0;
		string_map_set(arena, domains, arena_printf(arena, "%s:%s", resource, domain),
			       value);
	}
}

/* Others may be in a class that exists, so it is not changed to suit this container. */
static int check_schemata(struct arena *arena, const char *class, const string_list *lines,
			  struct error *err)
{
	auto_buffer struct buffer text = {};
	string_map present = {}, wanted = {};
	const char *path = arena_printf(arena, "%s/schemata", class);
	int result = read_file_at(AT_FDCWD, path, MAX_SCHEMATA_BYTES, &text);

	if (result < 0)
		return fail(err, result, "read %s", path);
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));)
		add_domains(arena, line, &present);
	for_each(line, *lines)
		add_domains(arena, *line, &wanted);
	for_each(domain, wanted) {
		const char *value = string_map_get(&present, domain->key);
		if (!value || strcasecmp(value, domain->value) != 0)
			return refuse(err, "linux.intelRdt: the class %s has another value for %s",
				      class, domain->key);
	}
	return 0;
}

static bool exists(struct arena *arena, const char *folder, const char *name)
{
	return access(arena_printf(arena, "%s/%s", folder, name), F_OK) == 0;
}

static int claim(struct arena *arena, const char *folder, string_list *made, struct error *err)
{
	if (access(folder, F_OK) == 0)
		return fail_saying(err, -EEXIST, "linux.intelRdt: %s exists already", folder);
	*array_push(arena, made) = folder;
	return 0;
}

int resctrl_locate(struct arena *arena, const char *root, const struct oci_intel_rdt *rdt,
		   const char *id, const char **group, string_list *made, struct error *err)
{
	if (!exists(arena, root, "info"))
		return fail_saying(
			err, -ENOTSUP,
			"linux.intelRdt: resctrl is not mounted at %s; it needs a processor with RDT",
			root);
	*group = path_clean(arena, arena_printf(arena, "%s/%s", root, rdt->clos_id ?: id));
	string_list lines = schemata_lines(arena, rdt);
	int result = 0;
	if (!rdt->clos_id)
		result = claim(arena, *group, made, err);
	else if (access(*group, F_OK) == 0)
		result = check_schemata(arena, *group, &lines, err);
	else if (lines.count == 0)
		result = refuse(err,
				"linux.intelRdt.closID: there is no class %s, and no schema for it",
				*group);
	if (result < 0 || !rdt->enable_monitoring)
		return result;
	if (!exists(arena, root, "mon_groups"))
		return fail_saying(
			err, -ENOTSUP,
			"linux.intelRdt.enableMonitoring: this processor cannot monitor");
	*group = arena_printf(arena, "%s" MONITORS "%s", *group, id);
	return claim(arena, *group, made, err);
}

/* The kernel leaves its reason for a refusal in a file. */
static int write_file(const char *folder, const char *file, const char *value, struct error *err)
{
	auto_arena struct arena arena = {};
	const char *path = arena_printf(&arena, "%s/%s", folder, file);
	int result = write_value_at(AT_FDCWD, path, arena_printf(&arena, "%s\n", value));
	char reason[256];

	if (result == -EINVAL && read_value_at(AT_FDCWD, RESCTRL_ROOT "/info/last_cmd_status",
					       reason, sizeof(reason)) == 0)
		return fail_saying(err, result, "write %s to %s: %s", value, path, reason);
	return result < 0 ? fail(err, result, "write %s to %s", value, path) : 0;
}

/* A write each, because one write may not name a domain twice. */
int resctrl_update(const char *group, const struct oci_intel_rdt *rdt, struct error *err)
{
	auto_arena struct arena arena = {};
	string_list lines = schemata_lines(&arena, rdt);
	const char *class = class_of(&arena, group);

	for_each(line, lines)
		if (write_file(class, "schemata", *line, err) < 0)
			return err->code;
	return 0;
}

int resctrl_create(const char *group, const struct oci_intel_rdt *rdt, struct error *err)
{
	auto_arena struct arena arena = {};
	const char *class = class_of(&arena, group);
	bool is_new = mkdir(class, 0755) == 0;

	if (!is_new && errno != EEXIST)
		return fail(err, -errno, "create the resctrl class %s", class);
	if ((is_new || !rdt->clos_id) && resctrl_update(group, rdt, err) < 0) {
		rmdir(class);
		return err->code;
	}
	if (class != group && mkdir(group, 0755) < 0 && errno != EEXIST)
		return fail(err, -errno, "create the resctrl group %s", group);
	return 0;
}

int resctrl_join(const char *group, pid_t pid, struct error *err)
{
	auto_arena struct arena arena = {};
	const char *class = class_of(&arena, group), *task = arena_printf(&arena, "%d", pid);

	/* A group that monitors takes only a task that is in its class. */
	if (write_file(class, "tasks", task, err) < 0)
		return err->code;
	return class == group ? 0 : write_file(group, "tasks", task, err);
}

int resctrl_destroy(const string_list *made, struct error *err)
{
	for (size_t i = made->count; i-- > 0;)
		if (rmdir(made->items[i]) < 0 && errno != ENOENT)
			return fail(err, -errno, "remove %s", made->items[i]);
	return 0;
}
