#include "runtime/lifecycle/approval.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/host_survey.h"
#include "runtime/linux/resctrl.h"

/* A process that says nothing of these must not slip out of what confines the init. */
static void inherit_confinement(const struct oci_process *init, struct oci_process *process)
{
	if (!init)
		return;
	process->capabilities = process->capabilities ?: init->capabilities;
	process->apparmor_profile = process->apparmor_profile ?: init->apparmor_profile;
	process->selinux_label = process->selinux_label ?: init->selinux_label;
	process->scheduler = process->scheduler ?: init->scheduler;
	process->io_priority = process->io_priority ?: init->io_priority;
	if (!process->rlimits.count)
		process->rlimits = init->rlimits;
	if (!process->oom_score_adj.set)
		process->oom_score_adj = init->oom_score_adj;
	if (!process->user.umask.set)
		process->user.umask = init->user.umask;
	if (!process->exec_cpu_affinity.initial && !process->exec_cpu_affinity.final)
		process->exec_cpu_affinity = init->exec_cpu_affinity;
}

static int plan_for(struct container *container, struct oci_process *process, struct plan *plan,
		    struct error *err)
{
	const struct oci_config *config = container->config;
	const struct plan_options options = {
		.id = container->id,
		.tier = container_tier(container),
		.rootless = container->record.cgroup.rootless || !caller_is_host_root(),
		.no_new_keyring = container->record.no_new_keyring,
		.grantable_capabilities = container_grantable_capabilities(config),
	};
	struct host_facts facts = {};

	inherit_confinement(config->process, process);
	if (container->profile->inject_headers.count)
		secrets_name_trust_file(container->arena, process);
	if (container->profile->hardened)
		host_survey_inheritance(process, &facts);
	if (tighten_process(container->arena, container->profile, &facts, config, process, err) <
		    0 ||
	    labels_check(process, NULL, err) < 0)
		return err->code;
	return plan_exec(container->arena, config, container->profile, process, &options, plan,
			 err);
}

static int join_resctrl(void *context, pid_t pid, struct error *err)
{
	const char *group = ((struct container *)context)->record.resctrl_group;

	return group ? resctrl_join(group, pid, err) : 0;
}

/* Without the lock, or `pause` and `delete` would wait for the answer too. */
static int approve(struct container *container, const struct exec_request *request,
		   struct error *err)
{
	if (container_read_config(container, err) < 0)
		return err->code;
	if (request->own_approval || !profile_has_approver(container->profile))
		return 0;
	container_unlock(container);
	return container_approve(container, &(struct approval){"exec", request->process}, err)
		       ?: container_lock(container, LOCK_SHARED, err);
}

int container_exec(struct container *container, const struct exec_request *request,
		   const struct launch_io *io, struct launched_process *process, struct error *err)
{
	if (approve(container, request, err) < 0)
		return err->code;

	enum container_status status = container_status(container);
	auto_close int init = process_open(&container->record.init);
	struct plan plan;

	if (container->record.hibernation.asleep)
		return fail_saying(
			err, -EBUSY,
			"cannot exec in a paused container: it hibernates, so resume it first");
	if (status == STATUS_PAUSED)
		return fail_saying(
			err, -EBUSY,
			"cannot exec in a paused container (use --ignore-paused to wait for it)");
	if (status == STATUS_STOPPED || status == STATUS_CREATING || init == -ESRCH)
		return fail_saying(err, -ESRCH, "cannot exec in a %s container",
				   container_status_name(status));
	if (init < 0)
		return fail(err, init, "find the process of container %s", container->id);
	if (plan_for(container, request->process, &plan, err) < 0 ||
	    container_notify_exec(container, &request->process->args, err) < 0)
		return err->code;

	struct launch launch = container_launch(container, &plan, io);
	launch.callbacks.cloned = join_resctrl;
	const struct launch_target target = {container->record.init.pid, init, &request->subgroups};
	return launch_exec(&launch, &target, process, err);
}
