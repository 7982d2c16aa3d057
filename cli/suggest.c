/*
 * Turns a run's needs into a profile. The workload decides what it needs, so nothing goes in
 * without a reason on standard error, and nothing risky without a warning.
 */
#include "cli/suggest.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/path.h"
#include "runtime/linux/seccomp/calls.h"
#include "spec/tightener.h"

/* Each is a mount at every start. */
#define MAX_FOLDERS 32
#define BIT(capability) (1ULL << (capability))
/* With one of these, a workload can reach the host. */
#define NEVER_SUGGESTED                                                                      \
	(BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_MODULE) | BIT(CAP_SYS_RAWIO) | BIT(CAP_SYS_BOOT) | \
	 BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_MAC_ADMIN) |   \
	 BIT(CAP_MAC_OVERRIDE) | BIT(CAP_SYS_TIME))

/* As a profile's file calls them, and as the log does. */
static const struct limit_key {
	const char *key, *logged;
	size_t offset;
	enum limit_unit unit;
} limit_keys[] = {
	{"memory", "memory", offsetof(struct profile_limits, memory), LIMIT_BYTES},
	{"cpus", NULL, offsetof(struct profile_limits, millicpus), LIMIT_MILLICPUS},
	{"pids", "pids", offsetof(struct profile_limits, pids), LIMIT_COUNT},
	{"fileSize", "file_size", offsetof(struct profile_limits, file_size), LIMIT_BYTES},
	{"disk", NULL, offsetof(struct profile_limits, disk), LIMIT_BYTES},
	{"timeout", NULL, offsetof(struct profile_limits, timeout_ms), LIMIT_MILLISECONDS},
};

static uint64_t *limit_in(struct profile_limits *limits, const struct limit_key *key)
{
	return (uint64_t *)((char *)limits + key->offset);
}

/* Zero is no limit. */
static void loosen(uint64_t *limit, uint64_t to)
{
	*limit = *limit && to ? MAX(*limit, to) : 0;
}

static bool add_once(struct arena *arena, string_list *list, const char *text)
{
	if (string_list_has(list, text))
		return false;
	*array_push(arena, list) = arena_string(arena, text);
	return true;
}

static void add_all(struct arena *arena, string_list *list, const string_list *more)
{
	for_each(text, *more)
		add_once(arena, list, *text);
}

void suggestion_widen(struct suggestion *suggestion, const struct profile *profile)
{
	struct profile *all = &suggestion->profile, one = *profile;
	struct arena *arena = suggestion->arena;

	if (!all->hardened)
		*all = (struct profile){.hardened = true,
					.readonly_root = true,
					.user_namespace = true,
					.limits = one.limits,
					.ceilings = one.ceilings};
	all->network = one.network == NETWORK_NONE ? all->network : one.network;
	all->readonly_root &= one.readonly_root;
	all->user_namespace &= one.user_namespace;
	all->service_account_token |= one.service_account_token;
	add_all(arena, &all->writable_paths, &one.writable_paths);
	add_all(arena, &all->capabilities, &one.capabilities);
	add_all(arena, &all->devices, &one.devices);
	add_all(arena, &all->allow_syscalls, &one.allow_syscalls);
	add_all(arena, &all->allow_hosts, &one.allow_hosts);
	add_all(arena, &all->allow_private, &one.allow_private);
	for_each(entry, one.inject_headers)
		string_map_set(arena, &all->inject_headers, entry->key, entry->value);
	all->egress_ca = one.egress_ca ?: all->egress_ca;
	for_each_in_array(key, limit_keys) {
		loosen(limit_in(&all->limits, key), *limit_in(&one.limits, key));
		loosen(limit_in(&all->ceilings, key), *limit_in(&one.ceilings, key));
	}
}

static void say_why(const char *granted, const char *evidence)
{
	char first[1024], second[1024];

	dprintf(STDERR_FILENO, "%s: %s\n", text_printable(first, sizeof(first), granted),
		text_printable(second, sizeof(second), evidence));
}

static void grant_capability(struct suggestion *suggestion, const char *name,
			     const struct need *need)
{
	int number = capability_number(name);

	if (number < 0) {
		warning("left out \"%s\", which is not a capability", name);
		return;
	}
	name = known_capabilities[number];
	if (string_list_has(&suggestion->profile.capabilities, name))
		return;
	if (need->was_refused && !capability_is_usual(number)) {
		warning("left out %s, which no engine gives by default (%s)", name, need->evidence);
	} else if (BIT(number) & NEVER_SUGGESTED) {
		warning("left out %s, with which a workload can reach the host (%s)", name,
			need->evidence);
		suggestion->falls_short = true;
	} else {
		add_once(suggestion->arena, &suggestion->profile.capabilities, name);
		say_why(name, need->evidence);
		if (!capability_is_usual(number))
			warning("%s is more than an engine gives by default", name);
	}
}

static void grant_asked_capabilities(struct suggestion *suggestion, const struct need *need)
{
	char *names = arena_string(suggestion->arena, need->value);

	/* A list that is too long to spell out. */
	if (strchr(names, ' ') || strstr(names, "CAP_SYS_MODULE")) {
		warning("the config asks for all capabilities or nearly, as --privileged does; run it without that");
		suggestion->falls_short = true;
		return;
	}
	for (char *name; (name = strsep(&names, ","));)
		grant_capability(suggestion, name, need);
}

static void grant_syscall(struct suggestion *suggestion, const struct need *need)
{
	if (!syscall_find(need->value)) {
		warning("left out \"%s\", which is not a system call", need->value);
	} else if (need->was_refused) {
		warning("left out the system call %s, which it only tried; "
			"a run with \"enforce\": false shows whether that would work",
			need->value);
	} else if (add_once(suggestion->arena, &suggestion->profile.allow_syscalls, need->value)) {
		say_why(need->value, need->evidence);
		warning("allowSyscalls opens %s, with any arguments, to the workload; "
			"try whether it works without",
			need->value);
	}
}

static void grant_network(struct suggestion *suggestion, const struct need *need)
{
	struct profile *profile = &suggestion->profile;

	if (profile->network != NETWORK_NONE)
		return;
	if (profile->allow_hosts.count > 0) {
		warning("%s; check that allowHosts covers it, as a dry run sees no names",
			need->evidence);
		return;
	}
	profile->network = NETWORK_CONFIG;
	say_why("networked", need->evidence);
}

/* To a power of two, with a quarter to spare. */
static void grant_limit(struct suggestion *suggestion, const struct need *need)
{
	struct profile *profile = &suggestion->profile;
	uint64_t enough = 1;

	while (enough < need->peak + need->peak / 4 && enough < 1ULL << 50)
		enough *= 2;
	for_each_in_array(key, limit_keys) {
		if (!text_is(key->logged, need->value))
			continue;
		loosen(limit_in(&profile->limits, key), enough);
		loosen(limit_in(&profile->ceilings, key), enough);
		warning("limits.%s is raised, since the run took %" PRIu64 "%s", key->key,
			need->peak, key->unit == LIMIT_BYTES ? " bytes" : "");
	}
}

static bool is_plain_folder(struct arena *arena, const char *path)
{
	char shown[1024];

	/* The log has U+FFFD for bytes that are not UTF-8. */
	return text_is(path, path_clean(arena, path)) && !path_is_kernels(path) &&
	       text_is(path, text_printable(shown, sizeof(shown), path)) &&
	       !strstr(path, "\xef\xbf\xbd");
}

static bool holds_programs(const char *path)
{
	static const char *const folders[] = {"/bin", "/sbin", "/lib", "/lib64",
					      "/usr", "/etc",  "/opt"};

	for_each_in_array(folder, folders)
		if (path_is_within(path, *folder))
			return true;
	return false;
}

static bool is_covered(const string_list *folders, const char *path)
{
	for_each(folder, *folders)
		if (path_is_within(path, *folder))
			return true;
	return false;
}

static void open_root(struct suggestion *suggestion, const char *evidence)
{
	suggestion->profile.readonly_root = false;
	say_why("readonlyRoot", evidence);
	warning("the whole root is writable; a volume on the folder would avoid that");
}

/* A writable folder starts as root's, so a start-up script finds more to hand over than it did. */
static void allow_for_owner(struct suggestion *suggestion, const char *folder)
{
	const struct need need = {
		.evidence = arena_printf(
			suggestion->arena,
			"as a writable folder, %s starts as root's, and not as its user's",
			folder)};

	if (string_list_has(&suggestion->profile.capabilities, "CAP_SETUID"))
		grant_capability(suggestion, "CAP_CHOWN", &need);
	else
		warning("%s; a program that has to own it needs a volume there", need.evidence);
}

static int compare_needs(const void *one, const void *other)
{
	const struct need *first = one, *second = other;

	return (int)first->kind - (int)second->kind ?: strcmp(first->value, second->value);
}

/* The needs are sorted, so a folder comes before what is in it. */
static void grant_writes(struct suggestion *suggestion)
{
	struct arena *arena = suggestion->arena;
	struct profile *profile = &suggestion->profile;
	string_list covered = {};
	need_list folders = {};

	add_all(arena, &covered, &profile->writable_paths);
	for_each(need, suggestion->needs) {
		if ((need->kind != NEED_FOLDER && need->kind != NEED_WRITABLE_ROOT) ||
		    !profile->readonly_root)
			continue;
		if (need->kind == NEED_WRITABLE_ROOT || text_is(need->value, "/")) {
			open_root(suggestion,
				  arena_printf(arena,
					       "%s, in a folder that cannot be among writablePaths",
					       need->evidence));
		} else if (is_covered(&covered, need->value)) {
			continue;
		} else if (is_plain_folder(arena, need->value)) {
			*array_push(arena, &covered) = need->value;
			*array_push(arena, &folders) = *need;
		} else {
			warning("left out the folder \"%s\", whose name is not a plain path of the root",
				need->value);
			suggestion->falls_short = true;
		}
	}
	if (profile->readonly_root && folders.count > MAX_FOLDERS)
		open_root(suggestion,
			  arena_printf(arena, "it writes to %zu folders", folders.count));
	if (!profile->readonly_root)
		return;
	for_each(folder, folders) {
		*array_push(arena, &profile->writable_paths) = folder->value;
		say_why(folder->value, folder->evidence);
		if (folder->has_owner)
			allow_for_owner(suggestion, folder->value);
		if (holds_programs(folder->value))
			warning("%s holds programs or settings, which the workload can then change",
				folder->value);
	}
}

static void add_limits(struct arena *arena, struct json *file, const char *name,
		       struct profile_limits limits, struct profile_limits unstated)
{
	struct json *object = NULL;

	for_each_in_array(key, limit_keys) {
		uint64_t amount = *limit_in(&limits, key);

		if (amount == *limit_in(&unstated, key))
			continue;
		object = object ?: json_add(arena, file, name, JSON_OBJECT);
		if (amount && key->unit == LIMIT_BYTES && amount % (1 << 20) == 0)
			json_add_text(arena, object, key->key,
				      arena_printf(arena, "%" PRIu64 "M", amount >> 20));
		else if (amount && key->unit == LIMIT_MILLISECONDS)
			json_add_text(arena, object, key->key,
				      arena_printf(arena, "%" PRIu64 "ms", amount));
		else if (key->unit == LIMIT_MILLICPUS)
			json_add_number(arena, object, key->key,
					arena_printf(arena, "%.12g", (double)amount / 1000));
		else
			json_add_unsigned(arena, object, key->key, amount);
	}
}

static void add_list(struct arena *arena, struct json *file, const char *key, string_list *list)
{
	if (list->count == 0)
		return;
	string_list_sort(list);
	json_add_list(arena, file, key, list);
}

static struct json *write_profile(struct arena *arena, struct profile *profile)
{
	bool is_offline = profile->network == NETWORK_NONE;
	const struct profile *parent = profile_built_in(is_offline ? "untrusted" : "networked");
	struct json *file = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_text(arena, file, "extends", parent->name);
	if (!profile->readonly_root)
		json_add_bool(arena, file, "readonlyRoot", false);
	add_list(arena, file, "writablePaths", &profile->writable_paths);
	add_list(arena, file, "capabilities", &profile->capabilities);
	add_list(arena, file, "devices", &profile->devices);
	add_list(arena, file, "allowSyscalls", &profile->allow_syscalls);
	if (is_offline) {
		add_list(arena, file, "allowHosts", &profile->allow_hosts);
		add_list(arena, file, "allowPrivate", &profile->allow_private);
		if (profile->inject_headers.count)
			json_attach(
				file, "injectHeaders",
				schema_encode(arena, &schema_string_map, &profile->inject_headers));
		if (profile->egress_ca)
			json_add_text(arena, file, "egressCa", profile->egress_ca);
	}
	if (profile->service_account_token)
		json_add_bool(arena, file, "serviceAccountToken", true);
	if (profile->user_namespace)
		json_add_bool(arena, file, "userNamespace", true);
	add_limits(arena, file, "limits", profile->limits, parent->limits);
	/* An unstated ceiling on tasks rises with the limit. */
	add_limits(
		arena, file, "ceilings", profile->ceilings,
		(struct profile_limits){.pids = MAX(parent->ceilings.pids, profile->limits.pids)});
	return file;
}

struct json *suggestion_conclude(struct suggestion *suggestion)
{
	need_list *needs = &suggestion->needs;

	if (needs->count > 0)
		qsort(needs->items, needs->count, sizeof(*needs->items), compare_needs);
	for_each(need, *needs) {
		if (need->kind == NEED_CAPABILITY)
			grant_capability(suggestion, need->value, need);
		else if (need->kind == NEED_ASKED_CAPABILITIES)
			grant_asked_capabilities(suggestion, need);
		else if (need->kind == NEED_SYSCALL)
			grant_syscall(suggestion, need);
		else if (need->kind == NEED_NETWORK)
			grant_network(suggestion, need);
		else if (need->kind == NEED_LIMIT)
			grant_limit(suggestion, need);
		else if (need->kind == NEED_IMPOSSIBLE || need->kind == NEED_CAUTION)
			warning("%s", need->value);
		suggestion->falls_short |= need->kind == NEED_IMPOSSIBLE;
	}
	grant_writes(suggestion);
	return write_profile(suggestion->arena, &suggestion->profile);
}
