#include "sandbox/run.h"

#include <signal.h>

#include "runtime/state/notice.h"
#include "sandbox/approval.h"
#include "sandbox/call/files.h"

struct run {
	struct arena *arena;
	struct sandbox_request request;
	const struct call *call;
	struct verdict *verdict;
	struct prepared_sandbox sandbox;
	input_list inputs;
	struct container container;
	struct launched_process init;
	struct guest guest;
};

static void run_close(struct run *run)
{
	guest_close(&run->guest);
	launched_process_close(&run->init);
	container_close(&run->container);
	prepared_sandbox_close(&run->sandbox);
}

static int prepare(struct run *run, struct error *err)
{
	struct create_request *create = &run->request.create;

	run->request.command = run->call->command;
	create->id = sandbox_new_id(run->arena, "sandbox");
	/* So that `pause` freezes it: its streams and its verdict depend on this process. */
	create->foreign_monitor = true;
	create->attended = true;
	return inputs_parse(run->arena, &run->request.options->inputs, &run->inputs, err)
		       ?: sandbox_prepare(run->arena, &run->request, &run->sandbox, err);
}

static int create(struct run *run, struct error *err)
{
	const struct prepared_container *prepared = &run->sandbox.container;
	struct launch_io io = {.dies_with_parent = true};

	/* A process has one listener, which an audit needs, and nobody answers it during a hook. */
	io.reports_denials = run->call->is_detailed && !prepared->request.profile->audit &&
			     !prepared->config->hooks.of[HOOK_START_CONTAINER].count;
	return sandbox_create(run->arena, prepared, io, &run->container, &run->init, err);
}

/* Gets as far as a guest that waits for the command. */
static int start(struct run *run, struct error *err)
{
	const struct plan *plan = &run->sandbox.container.plan;
	struct guest *guest = &run->guest;

	/* The inputs come before the start, so that an audit does not take them for the command's.
	 */
	guest->is_absent = true;
	int result = guest_open(guest, &run->container, run->sandbox.limits, err)
			     ?: guest_put(guest, &run->inputs, err)
			     ?: guest_choose_output(guest, run->request.options->output, err)
			     ?: container_start(&run->container, err);
	if (result < 0)
		return result;
	guest->is_absent = false;
	guest->door = take_fd(&run->init.door);
	guest->denials.fd = take_fd(&run->init.denials);
	if (run->call->is_detailed && plan->profile->audit && !plan->rootless &&
	    !plan->tier->has_own_kernel)
		result = guest_trace_denials(guest, plan, err);
	/* The guest takes note of the inputs on its own time, and not on the command's. */
	if (result == 0 && run->inputs.count && download_flags(guest, run->call->is_detailed, true))
		result = guest_get_changes(guest, NULL, err);
	return result;
}

static int call_once(struct run *run, struct error *err)
{
	const struct approval approval = {"start", .command = &run->call->command};
	auto_close int workspace = profile_has_approver(run->container.profile)
					   ? meter_open_workspace(&run->guest.meter)
					   : -1;

	if (sandbox_approve(&run->container, workspace, approval, err) == 0)
		return guest_run_command(&run->guest, run->call, IS_LAST, run->verdict, err);
	verdict_set_start_failure(run->verdict, EACCES, arena_string(run->arena, err->message));
	return 0;
}

static int destroy(struct run *run, bool has_verdict, struct error *err)
{
	struct container *container = &run->container;

	/* Once the init has been reaped, every process of its namespace is gone. */
	process_signal(run->init.pidfd, SIGKILL);
	if (!has_verdict || run->verdict->signal)
		cgroup_signal(&container->record.cgroup, SIGKILL, &(struct error){});
	process_reap(run->init.pidfd);
	if (has_verdict)
		container_notify(container, NOTICE_EXITED, verdict_exit_status(run->verdict), NULL,
				 &(struct error){});
	/* The writable space is charged to the cgroup, so it goes first. */
	guest_leave(&run->guest);
	int result =
		container_lock(container, LOCK_EXCLUSIVE, err) ?: container_destroy(container, err);
	/* Somebody may have deleted it already. */
	return result == -ENOENT ? 0 : result;
}

static int run_guarded(struct run *run, struct error *err)
{
	const struct create_request *request = &run->request.create;
	auto_dismiss int guard = sandbox_guard(request->root, request->id, err);
	struct error later;

	if (guard < 0 || create(run, err) < 0)
		return err->code;
	int result = start(run, err) ?: call_once(run, err);
	int destroyed = destroy(run, result == 0, result < 0 ? &later : err);
	return result < 0 ? result : destroyed;
}

int sandbox_run(struct arena *arena, const struct sandbox_request *request, const struct call *call,
		struct verdict *verdict, struct error *err)
{
	__attribute__((cleanup(run_close))) struct run run = {
		arena,
		*request,
		call,
		verdict,
		NO_PREPARED_SANDBOX,
		.container = NO_CONTAINER,
		.init = NO_PROCESS,
		.guest = NO_GUEST,
	};
	struct error later;
	int result = prepare(&run, err) ?: run_guarded(&run, err);
	int delivered = guest_deliver(&run.guest, call, verdict, result < 0 ? &later : err);

	return result < 0 ? result : delivered;
}
