#include "runtime/checkpoint/confinement.h"

#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/process_status.h"
#include "runtime/linux/namespaces.h"

static bool has_more(const string_list *list, const string_list *allowed)
{
	for_each(item, *list)
		if (!string_list_has(allowed, *item))
			return true;
	return false;
}

static bool has_other_pair(const string_map *map, const string_map *allowed)
{
	for_each(pair, *map)
		if (!text_is(string_map_get(allowed, pair->key), pair->value))
			return true;
	return false;
}

static bool is_higher(uint64_t limit, uint64_t allowed)
{
	return allowed != 0 && (limit == 0 || limit > allowed);
}

static bool has_higher(const struct profile_limits *limits, const struct profile_limits *allowed)
{
	return is_higher(limits->memory, allowed->memory) ||
	       is_higher(limits->millicpus, allowed->millicpus) ||
	       is_higher(limits->pids, allowed->pids) ||
	       is_higher(limits->file_size, allowed->file_size) ||
	       is_higher(limits->disk, allowed->disk) ||
	       is_higher(limits->timeout_ms, allowed->timeout_ms);
}

static bool has_hooks(const struct profile *profile)
{
	for_each_in_array(hooks, profile->hooks.of)
		if (hooks->count > 0)
			return true;
	return false;
}

/* The first key in which `old` is looser than `now`, or NULL. */
static const char *looser_key(const struct profile *old, const struct profile *now)
{
	bool hardened = now->hardened, offline = now->network == NETWORK_NONE;
	const struct {
		const char *key;
		bool looser;
	} keys[] = {
		{"extends", hardened && !old->hardened},
		{"network", offline && old->network != NETWORK_NONE},
		{"readonlyRoot", now->readonly_root && !old->readonly_root},
		{"writablePaths",
		 now->readonly_root && has_more(&old->writable_paths, &now->writable_paths)},
		{"capabilities", hardened && has_more(&old->capabilities, &now->capabilities)},
		{"devices", hardened && has_more(&old->devices, &now->devices)},
		{"allowSyscalls", hardened && has_more(&old->allow_syscalls, &now->allow_syscalls)},
		{"serviceAccountToken", old->service_account_token && !now->service_account_token},
		{"limits", has_higher(&old->limits, &now->limits)},
		{"ceilings", has_higher(&old->ceilings, &now->ceilings)},
		{"allowHosts", offline && has_more(&old->allow_hosts, &now->allow_hosts)},
		{"allowPrivate", offline && has_more(&old->allow_private, &now->allow_private)},
		{"injectHeaders", has_other_pair(&old->inject_headers, &now->inject_headers)},
		{"egressCa", old->egress_ca && !text_is(old->egress_ca, now->egress_ca)},
		{"userNamespace", now->user_namespace && !old->user_namespace},
		{"isolation", old->isolation != now->isolation},
		{"microvmEmulate", old->microvm_emulate && !now->microvm_emulate},
	};

	for_each_in_array(entry, keys)
		if (entry->looser)
			return entry->key;
	return NULL;
}

int confinement_carry_over(const struct profile *dumped, const struct profile *present,
			   struct profile *kept, struct error *err)
{
	const char *looser = looser_key(dumped, present);
	const char *lost = dumped->audit && !present->audit	      ? "audit"
			   : has_hooks(dumped) && !has_hooks(present) ? "hooks"
								      : NULL;

	if (looser)
		return refuse(
			err,
			"it was made under the profile %s, which is looser in \"%s\" than %s; restore it with --profile %s",
			dumped->name, looser, present->name, dumped->name);
	if (lost)
		return refuse(
			err,
			"it was made under the profile %s, which has \"%s\" where %s has none; restore it with --profile %s",
			dumped->name, lost, present->name, dumped->name);
	*kept = *dumped;
	kept->audit = present->audit;
	kept->hooks = present->hooks;
	kept->hibernation_directory = present->hibernation_directory;
	kept->hibernation_limit = present->hibernation_limit;
	kept->checkpoint_tcp = present->checkpoint_tcp;
	return 0;
}

static const char *process_excess(const struct plan *plan, const struct buffer *status)
{
	const struct capability_sets *sets = &plan->process.capabilities;
	uint64_t held = process_status_field(status, "CapBnd", 16) |
			process_status_field(status, "CapPrm", 16);

	if (held & ~(sets->bounding | sets->permitted))
		return "more capabilities than the config";
	if (plan->process.oci->no_new_privileges &&
	    process_status_field(status, "NoNewPrivs", 10) != 1)
		return "the right to gain privileges";
	if (process_status_field(status, "Seccomp", 10) != SECCOMP_MODE_FILTER)
		return "no system call filter";
	return NULL;
}

static int verify_mount(int root, const char *path, uint64_t attributes, struct error *err)
{
	static const struct {
		uint64_t attribute;
		unsigned long flag;
		const char *name;
	} flags[] = {
		{MOUNT_ATTR_RDONLY, ST_RDONLY, "ro"},
		{MOUNT_ATTR_NOSUID, ST_NOSUID, "nosuid"},
		{MOUNT_ATTR_NODEV, ST_NODEV, "nodev"},
		{MOUNT_ATTR_NOEXEC, ST_NOEXEC, "noexec"},
	};
	auto_close int fd = attributes ? open_in_root(root, path, O_PATH) : -1;
	struct statvfs status;

	if (fd < 0 || fstatvfs(fd, &status) < 0)
		return 0;
	for_each_in_array(flag, flags)
		if ((attributes & flag->attribute) && !(status.f_flag & flag->flag))
			return refuse(err,
				      "the config has %s mounted %s, and the checkpoint does not",
				      path, flag->name);
	return 0;
}

static bool is_covered_later(const struct plan *plan, const struct mount_step *step)
{
	for_each(later, plan->filesystem.mounts)
		if (later > step && path_is_within(step->destination, later->destination))
			return true;
	return string_list_has(&plan->config->os.masked_paths, step->destination);
}

static bool runs_in_user_namespace(pid_t init)
{
	uint64_t own;

	return namespaces_differing(init, &own, &(struct error){}) == 0 && own & CLONE_NEWUSER;
}

int confinement_verify(const struct plan *plan, pid_t init, const pid_list *processes,
		       struct error *err)
{
	if (plan->profile->user_namespace && !runs_in_user_namespace(init))
		return refuse(err,
			      "the checkpoint has no user namespace, which the profile %s requires",
			      plan->profile->name);
	if (!plan->profile->hardened)
		return 0;
	for_each(pid, *processes) {
		auto_buffer struct buffer status = {};
		int result = process_status_read(*pid, &status);
		if (result < 0 && result != -ESRCH)
			return fail(err, result, "look at the restored process %d", *pid);
		const char *excess = result == 0 ? process_excess(plan, &status) : NULL;
		if (excess)
			return refuse(
				err,
				"a process of the checkpoint has %s, which the profile %s does not allow",
				excess, plan->profile->name);
	}

	uint64_t own;
	if (namespaces_differing(init, &own, err) < 0)
		return err->code;
	for_each(namespace, plan->config->os.namespaces)
		if (plan->new_namespaces & ~own & namespace_flag(namespace->type))
			return refuse(
				err,
				"the config has a %s namespace of its own, and the checkpoint does not",
				oci_namespace_names[namespace->type]);

	auto_close int root = process_open_root(init, "");
	if (root < 0)
		return fail(err, root, "open the restored root");
	int result =
		verify_mount(root, "/", plan->filesystem.readonly ? MOUNT_ATTR_RDONLY : 0, err);
	for_each(step, plan->filesystem.mounts)
		if (result == 0 && step->kind == MOUNT_BIND && !is_covered_later(plan, step))
			result = verify_mount(root, step->destination,
					      step->attributes.set | step->recursive_attributes.set,
					      err);
	return result;
}
