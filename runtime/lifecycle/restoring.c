/* What a restore and a resume, and a checkpoint and a hibernation, have in common. */
#include <signal.h>
#include <sys/prctl.h>

#include "runtime/checkpoint/memory/pager.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/resctrl.h"

int container_replan(struct container *container, struct plan *plan, struct error *err)
{
	if (container_read_config(container, err) < 0)
		return err->code;
	const struct plan_options options = {
		.id = container->id,
		.tier = container_tier(container),
		.no_new_keyring = container->record.no_new_keyring,
		.grantable_capabilities = container_grantable_capabilities(container->config),
	};
	return plan_container(container->arena, container->config, container->profile, &options,
			      plan, err);
}

void container_recall_egress(const struct container *container, string_list *looked_up,
			     const char **relay_identity)
{
	if (!container_has_egress(container->id, container->config, container->profile))
		return;
	/* Any notice is answered only once the monitor has stored the latest names. */
	container_notify(container, NOTICE_EXEC, 0, NULL, &(struct error){});
	*looked_up = name_files_read_looked_up(container);
	*relay_identity = secrets_read_identity(container);
}

int container_describe_dump(struct container *container, struct dump *dump, struct error *err)
{
	struct plan *plan = arena_new(container->arena, struct plan);

	if (!caller_is_host_root())
		return fail_saying(err, -EPERM, "CRIU needs the host's root");
	if (container->record.mounted_on_host)
		return refuse(err, "CRIU needs it to have a mount namespace of its own");
	if (pager_check(container->dir, &container->record.cgroup, true, err) < 0)
		return err->code;
	*dump = (struct dump){
		.arena = container->arena,
		.id = container->id,
		.plan = plan,
		.cgroup = &container->record.cgroup,
		.init = container->record.init.pid,
		.namespace_owner = container->record.namespace_owner,
		.inherited = &container->record.inherited,
	};
	if (container_replan(container, plan, err) < 0)
		return err->code;
	container_recall_egress(container, &dump->looked_up, &dump->relay_identity);
	return 0;
}

void placeholder_end(struct placeholder *placeholder)
{
	if (placeholder->pid > 0)
		process_dismiss(&placeholder->pidfd);
	placeholder->pid = 0;
}

int container_make_empty_cgroup(struct container *container, const struct plan *plan,
				struct placeholder *placeholder, struct error *err)
{
	struct record *record = &container->record;
	auto_fd_list struct fd_list tasks = {};
	auto_close int unused = -1;

	if (record->resctrl_group &&
	    resctrl_create(record->resctrl_group, plan->config->os.intel_rdt, err) < 0)
		return err->code;
	if (cgroup_create_for_clone(&record->cgroup, &unused, err) < 0)
		return err->code;
	if (record->cgroup.unit &&
	    (placeholder->pid = process_clone(0, -1, &placeholder->pidfd)) == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		process_close_others(0, NULL, 0);
		for (;;)
			pause();
	}
	if (placeholder->pid < 0)
		return fail(err, placeholder->pid, "start a process for the systemd scope");
	const struct cgroup_setup setup = launch_cgroup_setup(plan, placeholder->pid);
	return cgroup_create(container->arena, &record->cgroup, &setup, &tasks, &record->unenforced,
			     err);
}

bool container_was_restored(const struct container *container)
{
	const struct process_identity *earlier = &container->record.init;
	struct record stored;

	return record_read(container->arena, container->dir, &stored, &(struct error){}) == 0 &&
	       !stored.restoring && !stored.hibernation.asleep &&
	       (stored.init.pid != earlier->pid || stored.init.start_time != earlier->start_time);
}

void container_note_surroundings(struct container *container,
				 const struct surroundings *surroundings)
{
	container->record.inherited = (inherited_list){};
	for_each(fd, surroundings->inherited)
		inherited_add(container->arena, &container->record.inherited, *fd);
}
