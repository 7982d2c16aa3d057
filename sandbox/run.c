#include "sandbox/run.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <termios.h>

#include "base/file.h"
#include "runtime/state/notice.h"
#include "sandbox/approval.h"
#include "sandbox/call/call.h"
#include "sandbox/guest/protocol.h"
#include "sandbox/janitor.h"

struct run {
	struct arena *arena;
	struct sandbox_request request;
	struct prepared_sandbox sandbox;
	ARRAY(struct workspace_input) inputs;
	/* The inputs as they were copied in. */
	struct file_report before;
	int output_folder;
	struct container container;
	struct launched_process init;
	int channel;
	struct streams streams;
	struct meter meter;
	struct denial_watch denials;
	struct call call;
};

static void run_close(struct run *run)
{
	denial_watch_close(&run->denials);
	meter_close(&run->meter);
	streams_close(&run->streams);
	close_fd(&run->channel);
	launched_process_close(&run->init);
	container_close(&run->container);
	close_fd(&run->output_folder);
	prepared_sandbox_close(&run->sandbox);
}

static int prepare(struct run *run, struct error *err)
{
	uint64_t random;

	for_each(text, run->request.options->inputs) {
		int result = workspace_parse_input(run->arena, *text,
						   array_push(run->arena, &run->inputs), err);
		if (result < 0)
			return result;
	}
	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
		return fail(err, -errno, "name the sandbox");
	run->request.create.id = arena_printf(run->arena, "sandbox-%016" PRIx64, random);
	/* So that `pause` freezes it: its streams and its verdict depend on this process. */
	run->request.create.foreign_monitor = true;
	/* Once the inputs are in, so that what is shown is what runs. */
	run->request.create.own_approval = true;
	return sandbox_prepare(run->arena, &run->request, &run->sandbox, err);
}

/* A process has one listener, which an audit needs, and nobody answers it while a hook runs. */
static bool can_listen_for_denials(const struct run *run)
{
	const struct prepared_container *container = &run->sandbox.container;

	return run->request.options->json && !container->request.profile->audit &&
	       !container->config->hooks.of[HOOK_START_CONTAINER].count;
}

static int launch(struct run *run, struct error *err)
{
	const struct sandbox_options *options = run->request.options;
	const struct stream_options piped = {true, options->json, run->sandbox.limits.output};
	int ends[2], result = options->tty ? 0 : streams_open(&piped, &run->streams, err);

	if (result < 0)
		return result;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "make a channel to the init");
	auto_close int theirs = ends[1];
	run->channel = ends[0];

	struct launch_io io = {.channel = theirs, .dies_with_parent = true};
	io.reports_denials = can_listen_for_denials(run);
	memcpy(io.streams, run->streams.theirs, sizeof(io.streams));
	result = container_create(run->arena, &run->sandbox.container, &io, &run->container,
				  &run->init, err);
	streams_hand_over(&run->streams);
	return result;
}

static bool lists_files(const struct run *run)
{
	return run->meter.workspace >= 0 &&
	       (run->request.options->json || run->request.options->output);
}

static int fill_workspace(struct run *run, struct error *err)
{
	const char *output = run->request.options->output;
	int workspace = run->meter.workspace;

	for_each(input, run->inputs) {
		int result = workspace_put(workspace, input, err);
		if (result < 0)
			return result;
	}
	if (lists_files(run) && run->inputs.count) {
		workspace_list(run->arena, workspace, ".", &run->before);
		workspace_stamp_contents(workspace, &run->before, NULL);
	}
	if (!output)
		return 0;
	int result = make_directories(output, 0755);
	if (result == 0)
		result = or_errno(access(output, W_OK));
	if (result == 0)
		result = run->output_folder = open_at(AT_FDCWD, output, O_PATH | O_DIRECTORY);
	return result < 0 ? fail(err, result, "--output %s", output) : 0;
}

/* Where the listener is not to be had, root still sees the denied calls. */
static int watch_denials(struct run *run, struct error *err)
{
	const struct plan *plan = &run->sandbox.container.plan;
	const struct allowlist_options allowlist = {&plan->profile->allow_syscalls,
						    plan->forbidden_modes};

	if (run->request.options->json && plan->profile->audit && !plan->rootless)
		return denial_watch_open(run->arena, run->init.pid, &allowlist, &run->denials, err);
	denial_watch_listen(take_fd(&run->init.denials), &run->denials);
	return 0;
}

/* Gets as far as the init that waits for the word to run the command. */
static int set_up(struct run *run, struct error *err)
{
	const struct call_limits *limits = &run->sandbox.limits;
	/* The inputs come first, so that an audit does not take them for the command's work. */
	int result = meter_open(limits, &run->container, &run->meter, err)
			     ?: fill_workspace(run, err)
			     ?: container_start(&run->container, err);

	if (result == 0 && run->init.terminal >= 0)
		result = streams_open_terminal(run->init.terminal, limits->output, &run->streams,
					       err);
	if (result < 0)
		return result;
	call_note_unenforced(&run->call, &run->container);
	return watch_denials(run, err);
}

static int attend_terminal(struct run *run, struct error *err)
{
	struct termios cooked, raw;

	if (run->init.terminal < 0 || tcgetattr(STDIN_FILENO, &cooked) < 0)
		return call_wait(&run->call, err);
	raw = cooked;
	cfmakeraw(&raw);
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	int result = call_wait(&run->call, err);
	tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
	return result;
}

static int attend(struct run *run, struct error *err)
{
	struct verdict *verdict = run->call.verdict;
	const struct approval approval = {"start", .command = &run->request.command};

	if (sandbox_approve(&run->container, run->meter.workspace, approval, err) < 0) {
		verdict_set_start_failure(verdict, EACCES, arena_string(run->arena, err->message));
		return 0;
	}
	run->call.done = run->channel;
	run->call.terminal = run->init.terminal;
	if (call_is_interrupted(&run->call))
		return 0;
	meter_start(&run->meter, true);
	/* If the init has died, the wait finds that out. */
	send(run->channel, "", 1, MSG_NOSIGNAL);
	int end = attend_terminal(run, err);
	if (end < 0)
		return end;
	meter_read(run->arena, &run->meter, verdict);
	/* Nothing else ends an init before it has reported. */
	if (end == CALL_DONE &&
	    !call_read_report(&run->call, run->channel, run->request.command.items[0]))
		verdict_set_fate(verdict, SIGKILL);
	return 0;
}

/* Once the init has been reaped, every process of its namespace is gone. */
static void end_processes(struct run *run, bool may_be_frozen)
{
	struct error ignored;

	process_signal(run->init.pidfd, SIGKILL);
	if (may_be_frozen)
		cgroup_signal(&run->container.record.cgroup, SIGKILL, &ignored);
	process_reap(run->init.pidfd);
}

static void tell_monitor(struct run *run)
{
	const struct verdict *verdict = run->call.verdict;
	struct error ignored;

	call_tell_limits(&run->call, &run->container);
	container_notify(&run->container, NOTICE_EXITED, verdict_exit_status(verdict), NULL,
			 &ignored);
}

static int destroy(struct run *run, struct error *err)
{
	int result = container_lock(&run->container, LOCK_EXCLUSIVE, err);

	/* Somebody has deleted it already. */
	if (result == -ENOENT)
		return 0;
	return result < 0 ? result : container_destroy(&run->container, err);
}

/* With the container's mounts gone, the empty files that were beneath them show. */
static void forget_mount_points(const struct oci_config *config, struct file_report *report)
{
	size_t kept = 0;

	for_each(file, report->files) {
		bool was_covered = false;
		for_each(mount, config->mounts)
			was_covered |= text_is(
				text_after(mount->destination, SANDBOX_WORKSPACE "/"), file->path);
		if (!was_covered)
			report->files.items[kept++] = *file;
	}
	report->files.count = kept;
}

static int collect_files(struct run *run, struct error *err)
{
	struct file_report *files = &run->call.verdict->files;
	int workspace = run->meter.workspace;

	workspace_list(run->arena, workspace, ".", files);
	forget_mount_points(run->container.config, files);
	workspace_stamp_contents(workspace, files, &run->before);
	workspace_keep_changes(files, &run->before);
	workspace_keep_within(run->arena, files, run->sandbox.limits.disk ?: UNLIMITED_DISK_BUDGET);
	return run->output_folder < 0
		       ? 0
		       : workspace_get_all(run->arena, workspace, files, run->output_folder, err);
}

static int run_container(struct run *run, struct error *err)
{
	struct error later;
	int result = launch(run, err);

	if (result < 0)
		return result;
	result = set_up(run, err);
	if (result == 0)
		result = attend(run, err);
	end_processes(run, result < 0 || run->call.verdict->signal);
	if (result == 0) {
		call_finish(&run->call);
		tell_monitor(run);
	}
	if (result == 0 && lists_files(run))
		result = collect_files(run, err);
	/* The writable space is charged to the cgroup, so it goes first. */
	meter_close(&run->meter);
	int destroyed = destroy(run, result < 0 ? &later : err);
	return result < 0 ? result : destroyed;
}

static int run_with_janitor(struct run *run, struct error *err)
{
	const struct create_request *create = &run->request.create;
	auto_janitor struct janitor janitor = {-1};
	int result = janitor_start(create->root, create->id, &janitor, err);

	return result < 0 ? result : run_container(run, err);
}

int sandbox_run(struct arena *arena, const struct sandbox_request *request, struct verdict *verdict,
		struct error *err)
{
	__attribute__((cleanup(run_close))) struct run run = {
		.arena = arena,
		.request = *request,
		.sandbox = NO_PREPARED_SANDBOX,
		.output_folder = -1,
		.container = NO_CONTAINER,
		.init = NO_PROCESS,
		.channel = -1,
		.streams = NO_STREAMS,
		.denials = NO_DENIAL_WATCH,
		.call = {arena, &run.meter, &run.streams, &run.denials, .verdict = verdict},
	};
	int result = prepare(&run, err);

	if (result == 0)
		result = run.call.signals = call_signals_open(err);
	if (result < 0)
		return result;
	result = run_with_janitor(&run, err);
	call_signals_close(&run.call.signals);
	if (verdict->interrupted)
		return result;
	struct error later;
	int delivered = streams_deliver(&run.streams, result < 0 ? &later : err);
	return result < 0 ? result : delivered;
}
