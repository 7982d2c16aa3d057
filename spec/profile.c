#include "spec/profile.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "spec/egress_rules.h"
#include "spec/host_facts.h"

#define MAX_EXTENDS 16
#define MAX_TASKS 256
/* Marks the ceiling on tasks while no file of a chain has stated one. */
#define UNSTATED UINT64_MAX

// clang-format off
#define HARDENED \
	.hardened = true, \
	.limits = {.memory = 512 << 20, .millicpus = 1000, .pids = MAX_TASKS, \
		   .file_size = 1 << 30, .disk = 256 << 20}, \
	.ceilings = {.pids = MAX_TASKS}, \
	.pause = PAUSE_HIBERNATE
// clang-format on

/* Operators had files of this name before it was built in, so a file replaces it. */
#define SERVICE "service"

/* What an image needs to start as root, hand its files to another user, and become that user. */
static const char *service_capabilities[] = {"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER",
					     "CAP_KILL",  "CAP_SETGID",	      "CAP_SETUID"};

static const struct profile built_in[] = {
	{.name = "untrusted", .network = NETWORK_NONE, .readonly_root = true, HARDENED},
	{.name = "networked", .network = NETWORK_CONFIG, .readonly_root = true, HARDENED},
	{.name = SERVICE,
	 .network = NETWORK_CONFIG,
	 .capabilities = {service_capabilities, COUNT_OF(service_capabilities)},
	 HARDENED},
	{.name = "oci",
	 .network = NETWORK_CONFIG,
	 .service_account_token = true,
	 .pause = PAUSE_FREEZE},
};

const struct profile *profile_built_in(const char *name)
{
	for_each_in_array(profile, built_in)
		if (text_is(profile->name, name))
			return profile;
	return NULL;
}

bool hook_is_approver(enum oci_hook_kind kind, const struct oci_hook *hook)
{
	return (kind == HOOK_PRESTART || kind == HOOK_CREATE_RUNTIME) &&
	       text_is(path_last(hook->path), APPROVER_NAME);
}

/* These lists open a hardened profile up. Beside `oci` they would look like limits, and be none. */
static int refuse_idle_lists(const struct profile *profile, struct error *err)
{
	const struct {
		const char *key;
		size_t count;
	} lists[] = {
		{"capabilities", profile->capabilities.count},
		{"devices", profile->devices.count},
		{"allowSyscalls", profile->allow_syscalls.count},
	};

	for_each_in_array(list, lists)
		if (list->count > 0 && !profile->hardened)
			return refuse(
				err,
				"%s: limits nothing in a profile that extends oci; extend networked",
				list->key);
	return 0;
}

static int check_paths(struct arena *arena, struct profile *profile, struct error *err)
{
	for_each(path, profile->writable_paths) {
		if (**path != '/')
			return refuse(err, "writablePaths: \"%s\" is not an absolute path", *path);
		*path = path_clean(arena, *path);
		if (text_is(*path, "/"))
			return refuse(err,
				      "writablePaths: for all of /, set readonlyRoot to false");
		if (path_is_kernels(*path))
			return refuse(err, "writablePaths: %s belongs to the kernel", *path);
	}
	for_each(pattern, profile->devices)
		if (**pattern != '/')
			return refuse(err, "devices: \"%s\" is not an absolute path", *pattern);
	if (profile->hibernation_directory && profile->hibernation_directory[0] != '/')
		return refuse(err, "hibernationDirectory: \"%s\" is not an absolute path",
			      profile->hibernation_directory);
	if (profile->audit && profile->audit[0] != '/')
		return refuse(err, "audit: \"%s\" is not an absolute path", profile->audit);
	return 0;
}

static int check_capabilities(struct profile *profile, struct error *err)
{
	for_each(name, profile->capabilities) {
		int number = capability_number(*name);
		if (number < 0)
			return refuse(err, "capabilities: \"%s\" is not a capability", *name);
		*name = known_capabilities[number];
	}
	return 0;
}

int profile_check_egress(struct arena *arena, const struct profile *profile, struct error *err)
{
	struct egress_rules rules;

	if (profile->allow_hosts.count > 0 && profile->network != NETWORK_NONE)
		return refuse(err, "allowed hosts limit nothing where the container has a network; "
				   "use a profile with \"network\": \"none\"");
	return egress_rules_parse(arena, &profile->allow_hosts, &profile->allow_private, &rules,
				  err);
}

static int check_profile(struct arena *arena, struct profile *profile, struct error *err)
{
	if (refuse_idle_lists(profile, err) < 0 || check_paths(arena, profile, err) < 0 ||
	    check_capabilities(profile, err) < 0 || profile_check_egress(arena, profile, err) < 0)
		return err->code;
	return hooks_check(&profile->hooks, err);
}

static bool names_a_file(const char *choice)
{
	return strchr(choice, '/') || text_is(strrchr(choice, '.'), ".json");
}

/* `child` is the file whose `extends` made the choice, or NULL. A built-in one has no `path`. */
static int find_file(struct arena *arena, const char *choice, const char *child, const char **path,
		     struct error *err)
{
	*path = NULL;
	if (profile_built_in(choice) && !text_is(choice, SERVICE))
		return 0;
	if (names_a_file(choice)) {
		int folder = child && choice[0] != '/' ? (int)(path_last(child) - child) : 0;

		*path = arena_printf(arena, "%.*s%s", folder, child ?: "", choice);
		return 0;
	}
	if (profile_folders_find(arena, choice, path, err) < 0)
		return err->code;
	if (!*path && !profile_built_in(choice))
		return fail_saying(err, -ENOENT,
				   "profile \"%s\" is not untrusted, networked, service or oci, "
				   "and there is no " PROFILE_FOLDER "/%s.json",
				   choice, choice);
	return 0;
}

static int read_file(struct arena *arena, const char *path, struct json **root, struct error *err)
{
	auto_close int fd = open_at(AT_FDCWD, path, O_RDONLY);

	if (fd < 0)
		return fail(err, fd, "open profile %s", path);
	return json_read_fd(arena, path, fd, root, err);
}

/* Lays each file of the chain over its parent. `chain` holds the files that led here. */
static int resolve(struct arena *arena, const char *choice, string_list *chain,
		   struct profile *profile, struct error *err)
{
	const struct profile *base = profile_built_in(choice);
	const char *child = chain->count ? chain->items[chain->count - 1] : NULL;
	struct json *root = NULL;
	const char *path;

	if (find_file(arena, choice, child, &path, err) < 0)
		return child ? fail_within(err, "%s: extends", child) : err->code;
	/* The file that replaces a built-in profile may extend it. */
	if (base && (!path || string_list_has(chain, path))) {
		*profile = *base;
		profile->ceilings.pids = UNSTATED;
		return 0;
	}
	if (read_file(arena, path, &root, err) < 0)
		return child ? fail_within(err, "%s: extends", child) : err->code;
	if (string_list_has(chain, path) || chain->count == MAX_EXTENDS)
		return refuse(
			err, "%s: extends: \"%s\" leads in a circle, or through more than %d files",
			child, choice, MAX_EXTENDS);
	*array_push(arena, chain) = path;

	profile->extends = "untrusted";
	if (schema_decode(arena, path, &profile_parent_schema, root, profile, err) < 0 ||
	    resolve(arena, profile->extends, chain, profile, err) < 0 ||
	    schema_decode(arena, path, &profile_file_schema, root, profile, err) < 0)
		return err->code;
	return check_profile(arena, profile, err) < 0 ? fail_within(err, "%s", path) : 0;
}

int profile_load(struct arena *arena, const char *choice, struct profile *profile,
		 struct error *err)
{
	string_list chain = {};

	if (!choice) {
		const char *path;

		if (profile_folders_find(arena, "default", &path, err) < 0)
			return err->code;
		choice = path ? "default" : "untrusted";
	}
	if (resolve(arena, choice, &chain, profile, err) < 0)
		return err->code;
	profile->name = choice;
	/* Whoever raises the limit on tasks means it, so the built-in ceiling rises with it. */
	if (profile->ceilings.pids == UNSTATED)
		profile->ceilings.pids =
			profile->hardened ? MAX(MAX_TASKS, profile->limits.pids) : 0;
	return 0;
}
