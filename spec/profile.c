#include "spec/profile.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "spec/egress_rules.h"
#include "spec/host_facts.h"
#include "spec/injected_headers.h"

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
		const char *clean = path_clean(arena, *path);
		if (text_is(clean, "/"))
			return refuse(
				err,
				"writablePaths: \"%s\" is all of the root; set readonlyRoot to false",
				*path);
		if (path_is_kernels(clean))
			return refuse(err, "writablePaths: \"%s\" belongs to the kernel", *path);
		*path = clean;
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

static int check_egress(struct arena *arena, const struct profile *profile, struct error *err)
{
	struct egress_rules rules;

	if (profile->allow_hosts.count + profile->inject_headers.count > 0 &&
	    profile->network != NETWORK_NONE)
		return refuse(err,
			      "%s: allowed hosts limit nothing where the container has a network; "
			      "use a profile with \"network\": \"none\"",
			      profile->allow_hosts.count ? "allowHosts" : "injectHeaders");
	if (injection_rules_parse(arena, &profile->inject_headers, &(injection_rules){}, err) < 0)
		return fail_within(err, "injectHeaders");
	if (profile->egress_ca && profile->egress_ca[0] != '/')
		return refuse(err, "egressCa: \"%s\" is not an absolute path", profile->egress_ca);
	return egress_rules_parse(arena, &profile->allow_hosts, &profile->allow_private, &rules,
				  err);
}

static void allow_injected_hosts(struct arena *arena, struct profile *profile)
{
	for_each(entry, profile->inject_headers)
		if (!string_list_has(&profile->allow_hosts, entry->key))
			*array_push(arena, &profile->allow_hosts) = entry->key;
}

int profile_settle_egress(struct arena *arena, struct profile *profile, struct error *err)
{
	if (check_egress(arena, profile, err) < 0)
		return err->code;
	allow_injected_hosts(arena, profile);
	return 0;
}

static int check_profile(struct arena *arena, struct profile *profile, struct error *err)
{
	if (refuse_idle_lists(profile, err) < 0 || check_paths(arena, profile, err) < 0 ||
	    check_capabilities(profile, err) < 0 || check_egress(arena, profile, err) < 0)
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

struct loader {
	struct arena *arena;
	profile_check_function *check;
	/* The files that led here. */
	string_list chain;
};

static bool is_enforced(const struct profile *profile)
{
	return !profile->enforce.set || profile->enforce.value;
}

static int check_file(const struct loader *loader, bool is_first, struct profile *profile,
		      struct error *err)
{
	/* A file that others extend may leave the log to them. */
	if (is_first && !is_enforced(profile) && !profile->audit)
		return refuse(err, "enforce: false needs \"audit\", the file in which to log what "
				   "the profile would have stopped");
	if (check_profile(loader->arena, profile, err) < 0)
		return err->code;
	return loader->check ? loader->check(loader->arena, profile, err) : 0;
}

/* Lays each file of the chain over its parent. */
static int resolve(struct loader *loader, const char *choice, struct profile *profile,
		   struct error *err)
{
	struct arena *arena = loader->arena;
	string_list *chain = &loader->chain;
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
	if (string_list_has(chain, path) || chain->count == MAX_EXTENDS)
		return refuse(
			err, "%s: extends: \"%s\" leads in a circle, or through more than %d files",
			child, choice, MAX_EXTENDS);
	if (read_file(arena, path, &root, err) < 0)
		return child ? fail_within(err, "%s: extends", child) : err->code;
	*array_push(arena, chain) = path;

	profile->extends = "untrusted";
	int result = schema_decode(arena, path, &profile_parent_schema, root, profile, err)
			     ?: resolve(loader, profile->extends, profile, err)
			     ?: schema_decode(arena, path, &profile_file_schema, root, profile, err);
	if (result == 0 && check_file(loader, !child, profile, err) < 0)
		result = fail_within(err, "%s", path);
	/* In a circle, the innermost reading of this file has added the line. */
	if (result < 0 && !text_after(text_after(err->message, path), ": line "))
		return profile_add_line(arena, path, root, err);
	return result;
}

/* Whatever asks later whether the container is hardened must be told that it is not. */
static void stop_enforcing(struct arena *arena, struct profile *profile)
{
	struct profile *unenforced = arena_new(arena, struct profile);

	*unenforced = *profile;
	unenforced->hooks = (struct oci_hooks){};
	const struct oci_hooks hooks = profile->hooks;
	*profile = *profile_built_in("oci");
	profile->name = unenforced->name;
	profile->audit = unenforced->audit;
	profile->hooks = hooks;
	/* Only the namespaces tier has a dry run. Another says so, and never falls back to that
	 * one. */
	profile->isolation = unenforced->isolation;
	profile->microvm_emulate = unenforced->microvm_emulate;
	profile->unenforced = unenforced;
}

int profile_load_checked(struct arena *arena, const char *choice, profile_check_function *check,
			 struct profile *profile, struct error *err)
{
	struct loader loader = {arena, check};

	if (!choice) {
		const char *path;

		if (profile_folders_find(arena, "default", &path, err) < 0)
			return err->code;
		choice = path ? "default" : "untrusted";
	}
	if (resolve(&loader, choice, profile, err) < 0)
		return err->code;
	profile->name = choice;
	allow_injected_hosts(arena, profile);
	/* Whoever raises the limit on tasks means it, so the built-in ceiling rises with it. */
	if (profile->ceilings.pids == UNSTATED)
		profile->ceilings.pids =
			profile->hardened ? MAX(MAX_TASKS, profile->limits.pids) : 0;
	if (!is_enforced(profile))
		stop_enforcing(arena, profile);
	return 0;
}

int profile_load(struct arena *arena, const char *choice, struct profile *profile,
		 struct error *err)
{
	return profile_load_checked(arena, choice, NULL, profile, err);
}
