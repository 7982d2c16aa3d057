#include "runtime/checkpoint/restore.h"

#include <signal.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/confinement.h"
#include "runtime/checkpoint/entered_namespaces.h"
#include "runtime/checkpoint/process_status.h"
#include "runtime/checkpoint/supply.h"
#include "runtime/linux/attributes.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/foreign.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/network.h"
#include "runtime/linux/procfs.h"
#include "runtime/linux/resctrl.h"

#define CHECKS_FOR_A_DEATH 10

/*
 * CRIU makes folders in /tmp, which stay if it is killed, so it gets a /tmp of its own. Not so if
 * that would hide what it opens by path; the link to an earlier dump can lead anywhere.
 */
static int cover_tmp(const struct restoring *restoring, struct error *err)
{
	struct arena *arena = restoring->arena;
	const struct request *request = restoring->request;
	const char *const needed[] = {request->call.program, request->options.config_file};
	const char *tmp = path_resolve(arena, "/tmp");

	if (!tmp || restoring->manifest->has_parent)
		return 0;
	for_each_in_array(path, needed)
		if (*path && (path_is_within(*path, tmp) ||
			      path_is_within(path_resolve(arena, *path) ?: "/", tmp)))
			return 0;
	if (mount("tmpfs", tmp, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") < 0)
		return fail(err, -errno, "mount a private /tmp");
	return 0;
}

/* The restored processes inherit from CRIU all that an image does not hold. */
static int prepare_criu(void *context, struct error *err)
{
	const struct restoring *restoring = context;
	const struct restore *restore = restoring->restore;
	const struct plan *plan = restore->plan;
	const char *group = restore->resctrl_group;
	int joined = restore->surroundings->namespaces[NAMESPACE_CGROUP];
	bool makes = plan->new_namespaces & CLONE_NEWCGROUP &&
		     restore->options->cgroup_mode <= CGROUP_MODE_IGNORE;

	if (group && (resctrl_create(group, plan->config->os.intel_rdt, err) < 0 ||
		      resctrl_join(group, getpid(), err) < 0))
		return err->code;
	if (plan->keyring &&
	    keyring_join(restoring->proc, plan->keyring, plan->process.oci->selinux_label, err) < 0)
		return err->code;
	if (entered_namespaces_enter(restore->manifest, restore->surroundings->namespaces, err) < 0)
		return err->code;
	if ((joined >= 0 && setns(joined, CLONE_NEWCGROUP) < 0) ||
	    (makes && unshare(CLONE_NEWCGROUP) < 0))
		return fail(err, -errno, "enter the cgroup namespace");
	return attributes_set_cpus(NULL, err)
		?: attributes_set_policies(plan, err)
		?: cover_tmp(restoring, err);
}

static int bring_up_loopback(const void *context, struct error *err)
{
	const struct restoring *restoring = context;
	const struct plan *plan = restoring->plan;

	return network_set_up(restoring->proc,
			      (struct network_setup){plan->loopback_only, plan->profile->hardened},
			      err);
}

/* CRIU brings back the sysctls of the other namespaces. */
static int set_network_sysctls(const void *context, struct error *err)
{
	const struct restoring *restoring = context;
	const struct oci_linux *os = &restoring->plan->config->os;
	bool is_foreign = restoring->manifest->entered_namespaces & CLONE_NEWNET;

	for_each(sysctl, os->sysctl)
		if (text_after(sysctl->key, "net") &&
		    (is_foreign ? foreign_set_sysctl(restoring->proc, os, sysctl->key,
						     sysctl->value, err)
				: procfs_set_sysctl(restoring->proc, sysctl->key, sysctl->value,
						    err)) < 0)
			return err->code;
	return 0;
}

static int set_hostname(const void *name, struct error *err)
{
	return sethostname(name, strlen(name)) < 0 ? fail(err, -errno, "set the hostname") : 0;
}

static int on_namespaces(struct restoring *restoring, pid_t init, struct error *err)
{
	const struct restore *restore = restoring->restore;
	const struct oci_config *config = restore->plan->config;
	bool sets_up = config_namespace(config, NAMESPACE_NETWORK) && !restoring->has_old_network;
	int network = CLONE_NEWNET | (restore->manifest->entered_namespaces & CLONE_NEWNET
					      ? 0
					      : plan_user_flag(restore->plan));

	restoring->init = init;
	restoring->pidfd = process_open_pid(init);
	if (restoring->pidfd < 0)
		return fail(err, restoring->pidfd, "find the restored process");
	if (sets_up && !restore->manifest->outside_network &&
	    run_in_namespaces(restoring->pidfd, CLONE_NEWNET, bring_up_loopback, restoring, err) <
		    0)
		return err->code;
	if ((sets_up && config->os.net_devices.count &&
	     network_move_devices(config, init, true, err) < 0) ||
	    (restore->in_namespaces && restore->in_namespaces(restore->context, init, err) < 0))
		return err->code;
	if (!sets_up || config->os.sysctl.count == 0)
		return 0;
	return run_in_namespaces(restoring->pidfd, network, set_network_sysctls, restoring, err);
}

/* All in the cgroup but CRIU, and whoever was there before it. */
static int list_restored(const struct restoring *restoring, pid_list *restored, struct error *err)
{
	const struct restore *restore = restoring->restore;
	pid_list all = {};
	int result = cgroup_processes(restore->arena, restore->cgroup, &all, err);

	for_each(pid, all)
		if (*pid != restoring->request->call.pid && *pid != restore->bystander)
			*array_push(restore->arena, restored) = *pid;
	return result;
}

static int before_resume(struct restoring *restoring, struct error *err)
{
	const struct restore *restore = restoring->restore;
	const struct plan *plan = restore->plan;
	const char *hostname = plan->config->hostname;
	pid_list processes = {};

	if (memory_verify(restoring, err) < 0 || memory_link_zygote(restoring, err) < 0 ||
	    headroom_take(restoring, false, err) < 0 ||
	    list_restored(restoring, &processes, err) < 0 ||
	    confinement_verify(plan, restoring->init, &processes, err) < 0 ||
	    (plan->loopback_only &&
	     network_keep_loopback_only(restoring->init, restoring->pidfd, err) < 0))
		return err->code;
	if (plan->new_namespaces & CLONE_NEWUTS && hostname &&
	    !text_is(hostname, restore->manifest->hostname) &&
	    run_in_namespaces(restoring->pidfd, CLONE_NEWUTS, set_hostname, hostname, err) < 0)
		return err->code;
	descriptors_settle(restoring, &processes);
	return restore->commit(restore->context, restoring->init, err);
}

static void kill_restored(const struct restoring *restoring)
{
	pid_list processes = {};

	/* CRIU traces them, so no pid can have been used again. */
	list_restored(restoring, &processes, &(struct error){});
	for_each(pid, processes)
		kill(*pid, SIGKILL);
	process_signal(restoring->pidfd, SIGKILL);
}

/* CRIU takes a last notification that nobody answers for a yes, and the processes would run. */
static void take_over(void *context)
{
	struct restoring *restoring = context;
	const struct restore *restore = restoring->restore;
	struct criu_call *call = &restoring->request->call;
	bool may_run = restore->has_committed(restore->context);

	if (!may_run) {
		kill_restored(restoring);
		process_signal(call->pidfd, SIGKILL);
	}
	close_fd(&call->channel);
	criu_await_end(call);
	/* CRIU may have made the init just before its end. */
	if (!may_run)
		kill_restored(restoring);
	headroom_take(restoring, true, &(struct error){});
}

/* After a late failure CRIU kills the init and waits for it, which waits for what CRIU traces. */
static int check_init(void *context, struct error *err)
{
	struct restoring *restoring = context;
	auto_buffer struct buffer status = {};
	bool is_dying = restoring->init > 0 && process_status_read(restoring->init, &status) == 0 &&
			process_status_field(&status, "VmSize", 10) == UINT64_MAX;

	(void)err;
	restoring->checks_while_dying = is_dying ? restoring->checks_while_dying + 1 : 0;
	return restoring->checks_while_dying < CHECKS_FOR_A_DEATH ? 0 : CRIU_IS_STUCK;
}

static int on_event(void *context, const char *event, pid_t pid, struct error *err)
{
	struct restoring *restoring = context;

	if (text_is(event, "setup-namespaces"))
		return on_namespaces(restoring, pid, err);
	/* This one comes only if there are no namespaces at all. */
	if (text_is(event, "post-restore") && restoring->init == 0)
		return on_namespaces(restoring, pid, err);
	if (!text_is(event, "pre-resume"))
		return 0;
	/* Only now do they have their own credentials, and by now CRIU takes no refusal. */
	int result = before_resume(restoring, err);
	if (result < 0)
		kill_restored(restoring);
	return result;
}

static int supply_namespaces(const struct restore *restore, struct request *request,
			     struct error *err)
{
	static const enum oci_namespace_type joined_by_path[] = {NAMESPACE_IPC, NAMESPACE_UTS};
	const int *namespaces = restore->surroundings->namespaces;
	uint32_t entered = restore->manifest->entered_namespaces;

	for_each_in_array(type, joined_by_path)
		if (namespaces[*type] >= 0 && !(entered & namespace_flag(*type)))
			request_add_pair(request, &request->joined, oci_namespace_names[*type],
					 arena_printf(restore->arena, "/proc/%d/fd/%d", getpid(),
						      namespaces[*type]));
	if (restore->manifest->outside_pid &&
	    request_inherit(request, OUTSIDE_PID_KEY, namespaces[NAMESPACE_PID], err) < 0)
		return err->code;
	return restore->manifest->outside_network && !(entered & CLONE_NEWNET)
		       ? request_inherit(request, OUTSIDE_NETWORK_KEY,
					 namespaces[NAMESPACE_NETWORK], err)
		       : 0;
}

static int stage_image(struct restoring *restoring, struct error *err)
{
	struct request *request = restoring->request;

	if (inode_numbers_supply(restoring, err) < 0 || memory_supply(restoring, err) < 0)
		return err->code;
	if (plan_user_flag(restoring->plan) || restoring->layout.table ||
	    restoring->restore->surroundings->listeners.count > 0)
		request->options.image_dir = image_view_make(restoring, err);
	if (request->options.image_dir < 0)
		return request->options.image_dir;

	if (restoring->restore->namespace_owner ||
	    restoring->plan->filesystem.needs_user_namespace) {
		int proc = procfs_make_whole(err);
		if (proc < 0)
			return proc;
		stage_add(restoring->arena, &request->call.stage, proc);
	}

	/* CRIU mounts things in its work folder, which it can do only in its own namespace. */
	int tree = mount_clone(request->options.work_dir, false);
	if (tree >= 0)
		stage_add(restoring->arena, &request->call.stage, tree);
	int result = tree < 0 ? tree : mount_set_propagation(tree, MS_PRIVATE);
	request->options.work_dir = tree;
	return result < 0 ? fail(err, result, "show CRIU its work folder") : 0;
}

static int run_restore(struct restoring *restoring, struct error *err)
{
	const struct restore *restore = restoring->restore;
	struct request *request = restoring->request;

	if (request_open(restore->arena, restore->options, restore->plan,
			 restore->options->work_path, RESTORE_LOG_NAME, request, err) < 0)
		return err->code;
	request->call.cgroup = restore->cgroup;
	request->call.context = restoring;
	request->call.prepare = prepare_criu;
	request->call.notified = on_event;
	request->call.check = check_init;
	request->call.take_over = take_over;
	request->call.log_path = restore->log_path ?: request->call.log_path;
	restoring->proc = request_own(request, procfs_open(err));
	if (restoring->proc < 0)
		return restoring->proc;

	set_option(request, as_sibling, true);
	set_option(request, evasive_devices, true);
	/* Not among the options, as it needs no lock on the network. */
	if (restore->manifest->tcp_inside)
		set_option(request, tcp_established, true);
	/* The newer one wants one source for all slaves of a host's mount; each has its own. */
	set_option(request, older_mount_engine, true);
	request->options.lsm_profile = (char *)restore->options->lsm_profile;
	request->options.lsm_mount_context = (char *)restore->options->lsm_mount_context;
	for_each(directory, restore->cgroup->directories)
		if (restore->options->cgroup_mode > CGROUP_MODE_IGNORE)
			request_add_pair(request, &request->cgroup_roots, directory->controllers,
					 directory->path + strlen(directory->mount));

	return stage_image(restoring, err)
		       ?: request_set_namespace_owner(request, restore->namespace_owner, err)
		       ?: surroundings_find_namespaces(restore->manifest, restore->plan, restore->surroundings, err)
		       ?: supply_namespaces(restore, request, err)
		       ?: descriptors_supply(restoring, err)
		       ?: mounts_supply(restoring, err)
		       ?: held_files_supply(restoring, err)
		       ?: headroom_give(restoring, err)
		       ?: request_run(request, CRIU__KIND__RESTORE, err);
}

int restore_processes(const struct restore *asked, pid_t *init, struct error *err)
{
	const struct manifest *manifest = asked->manifest;
	struct criu_options options = *asked->options;
	struct restore restore = *asked;
	auto_request struct request request = {};
	struct restoring restoring = {
		asked->arena,
		&restore,
		asked->plan,
		manifest,
		&request,
		.pidfd = -1,
		.has_old_network = asked->surroundings->namespaces[NAMESPACE_NETWORK] >= 0};

	/* What the dump needed, the restore needs too. */
	options.tcp_close |= manifest->tcp_close;
	options.tcp_established |= manifest->tcp_established;
	options.external_unix_sockets |= manifest->external_unix_sockets;
	options.file_locks |= manifest->file_locks;
	if (options.cgroup_mode <= CGROUP_MODE_IGNORE ||
	    manifest->cgroup_mode <= CGROUP_MODE_IGNORE)
		options.cgroup_mode = manifest->cgroup_mode;
	restore.options = &options;

	int result = run_restore(&restoring, err) ?: headroom_take(&restoring, true, err);
	auto_close int pidfd = restoring.pidfd;
	layout_release(&restoring.layout);
	*init = restoring.init;
	if (result == 0)
		listeners_settle(manifest, asked->surroundings);
	if (result == 0)
		return pidfd >= 0 ? take_fd(&pidfd)
				  : fail(err, -EPROTO, "learn the restored process from CRIU");
	if (pidfd >= 0) {
		process_signal(pidfd, SIGKILL);
		process_reap(pidfd);
	}
	headroom_take(&restoring, true, &(struct error){});
	return result;
}
