#include <sys/file.h>

#include "base/path.h"
#include "runtime/checkpoint/confinement.h"
#include "runtime/monitor/audit/writable.h"
#include "sandbox/call/files.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/interpreter.h"
#include "sandbox/snapshot/store.h"
#include "sandbox/storage/disk.h"

#define CPU_PERIOD_US 100000

struct opening {
	struct arena *arena;
	const struct session_options *options;
	struct saved_session saved;
	/* The caller's profile, with the options over it. */
	struct profile asked;
	struct session *session;
};

/* The caller's own, and the approver that the snapshot's options gave it, unless others do. */
static void choose_hooks(struct opening *opening, const struct profile *chosen_then)
{
	const struct sandbox_options *options = &opening->options->sandbox;
	struct blueprint *blueprint = &opening->saved.blueprint;
	const oci_hook_list earlier = blueprint->profile->hooks.of[HOOK_CREATE_RUNTIME];
	struct oci_hooks *hooks = &blueprint->profile->hooks;

	*hooks = opening->asked.hooks;
	for (size_t i = chosen_then->hooks.of[HOOK_CREATE_RUNTIME].count;
	     i < earlier.count && !options->approve && !options->approve_with; i++)
		*array_push(opening->arena, &hooks->of[HOOK_CREATE_RUNTIME]) = earlier.items[i];
	blueprint->config->hooks = (struct oci_hooks){};
	for (int kind = 0; kind < HOOK_KINDS; kind++)
		for_each(hook, hooks->of[kind])
			if (!hook_is_approver(kind, hook))
				*array_push(opening->arena, &blueprint->config->hooks.of[kind]) =
					*hook;
}

/*
 * Options overrule a profile, so it is the profile that the snapshot had before its options that
 * must be no looser than the caller's.
 */
static int settle(struct opening *opening, const char *choice, struct error *err)
{
	const struct session_options *options = opening->options;
	struct blueprint *blueprint = &opening->saved.blueprint;
	struct session_settings *settings = blueprint->session;
	const struct profile chosen_then = *(blueprint->origin.profile ?: blueprint->profile);
	struct arena *arena = opening->arena;
	struct call_limits limits;
	struct profile chosen;

	blueprint->origin.profile = arena_new(arena, struct profile);
	if (sandbox_options_settle(arena, &options->sandbox, choice, &opening->asked, &limits,
				   err) < 0 ||
	    profile_load(arena, choice, &chosen, err) < 0)
		return err->code;
	if (confinement_carry_over(&chosen_then, &chosen, blueprint->origin.profile, err) < 0)
		return fail_within(err, "snapshot %s", options->snapshot);
	if (options->sandbox.isolation && opening->asked.isolation != blueprint->profile->isolation)
		return refuse(err,
			      "--isolation: snapshot %s was taken under %s, which cannot change",
			      options->snapshot, tiers[blueprint->profile->isolation]->name);
	if (options->sandbox.isolation && blueprint->profile->microvm_emulate &&
	    !opening->asked.microvm_emulate)
		return refuse(
			err,
			"--isolation: snapshot %s was taken with --microvm-emulate, which cannot change",
			options->snapshot);
	choose_hooks(opening, &chosen_then);
	blueprint->profile->audit = opening->asked.audit ?: blueprint->profile->audit;
	blueprint->profile->hibernation_directory = chosen.hibernation_directory;
	blueprint->profile->hibernation_limit = chosen.hibernation_limit;

	if (options->idle_pause.set)
		settings->idle_pause_ms = options->idle_pause.value;
	if (options->lifetime.set)
		settings->lifetime_ms = options->lifetime.value;
	if (options->sandbox.timeout.set)
		settings->limits.timeout_ms = limits.timeout_ms;
	if (options->sandbox.cpu_time.set)
		settings->limits.cpu_time_ms = limits.cpu_time_ms;
	if (options->sandbox.max_output.set)
		settings->max_output = options->sandbox.max_output;
	if (options->sandbox.max_files.set)
		settings->limits.max_files = limits.max_files;
	if (!blueprint->profile->audit || !options->sandbox.output)
		return 0;
	return reach_check_outputs(
		blueprint->profile->audit,
		path_absolute(arena, path_resolve(arena, ".") ?: "/", options->sandbox.output),
		err);
}

/* Before there is a container, since its processes run as soon as they are restored. */
static int approve(const struct opening *opening, const char *id, struct error *err)
{
	const struct blueprint *blueprint = &opening->saved.blueprint;
	const struct container planned = {
		.arena = opening->arena,
		.id = id,
		.dir = -1,
		.record = {.bundle = blueprint->bundle, .rootfs = blueprint->config->root.path},
		.config = blueprint->config,
		.profile = blueprint->profile,
	};

	return container_approve(&planned, &(struct approval){"fork", .command = &(string_list){}},
				 err);
}

/* As an option has it, zero is none. */
static int64_t as_resource(uint64_t limit)
{
	return limit ? (int64_t)limit : -1;
}

/* CRIU restores under the limits that it dumped under, so these are an update. */
static int change_limits(const struct opening *opening, struct error *err)
{
	const struct sandbox_options *options = &opening->options->sandbox;
	const struct profile_limits *asked = &opening->asked.limits;
	struct container *container = &opening->session->container;
	struct profile *profile = container->profile;
	struct oci_resources resources = {};

	if (options->memory.set) {
		profile->limits.memory = profile->ceilings.memory = asked->memory;
		set_optional(resources.memory.limit, as_resource(asked->memory));
		resources.memory.swap = resources.memory.limit;
	}
	if (options->cpus) {
		profile->limits.millicpus = profile->ceilings.millicpus = asked->millicpus;
		set_optional(resources.cpu.period, CPU_PERIOD_US);
		set_optional(resources.cpu.quota,
			     as_resource(asked->millicpus * CPU_PERIOD_US / 1000));
	}
	if (options->pids.set) {
		profile->limits.pids = profile->ceilings.pids = asked->pids;
		set_optional(resources.pids.limit, as_resource(asked->pids));
	}
	if (!options->memory.set && !options->cpus && !options->pids.set)
		return 0;
	return container_update(container, &resources, err)
		       ?: container_write_origins(container, &opening->saved.blueprint.changes,
						  err);
}

static int bring_up(const struct opening *opening, struct guest *guest, struct error *err)
{
	const struct session_options *options = opening->options;
	const char *output = options->sandbox.output;
	struct session *session = opening->session;
	struct session_settings *settings = &session->settings;
	bool adds_python = options->python && !settings->python;
	input_list inputs = {};

	if (change_limits(opening, err) < 0 ||
	    guest_open(guest, &session->container, settings->limits, err) < 0 ||
	    guest_choose_output(guest, output, err) < 0)
		return err->code;
	if (output && !(settings->output = path_resolve(opening->arena, output)))
		return fail(err, -errno, "--output %s", output);
	settings->python |= options->python;
	settings->takes_wishes |= adds_python;
	if (session_store(session, NULL, err) < 0 ||
	    inputs_parse(opening->arena, &options->sandbox.inputs, &inputs, err) < 0 ||
	    (inputs.count && guest_put(guest, &inputs, err) < 0) ||
	    (adds_python && session_start_interpreter(session, err) < 0))
		return err->code;
	/* What is there now is no call's work. */
	int result = guest_get_changes(guest, NULL, err);
	session_store_reported(guest);
	return result;
}

int snapshot_open(struct arena *arena, const struct sandbox_request *request,
		  const struct session_options *options, const char *criu, struct session *session,
		  struct error *err)
{
	const struct session_address address = {request->create.root, request->create.id, criu};
	struct opening opening = {arena, options, .session = session};
	struct guest guest = NO_GUEST;
	const char *path = NULL;
	auto_close int folder = snapshot_lock(arena, options->snapshot, LOCK_SH, &path, err);

	if (folder < 0)
		return folder;
	if (saved_session_read(arena, path, &opening.saved, err) < 0)
		return fail_within(err, "snapshot %s", options->snapshot);
	opening.saved.blueprint.systemd_cgroup |= request->create.systemd_cgroup;
	if (settle(&opening, request->profile, err) < 0 || approve(&opening, address.id, err) < 0)
		return err->code;

	/* Without a disk, the files are in the image too. */
	const struct clone_order order = {address,
					  disk_of(arena, opening.saved.blueprint.config)
						  ? snapshot_part(arena, path, SNAPSHOT_MEMORY)
						  : path_absolute(arena, path, SNAPSHOT_MEMORY),
					  .disk = path_absolute(arena, path, DISK_NAME)};
	auto_dismiss int guard = sandbox_guard(address.root, address.id, err);
	if (guard < 0 || clone_saved(arena, &opening.saved, &order, session, err) < 0)
		return fail_within(err, "open snapshot %s", options->snapshot);
	int result = bring_up(&opening, &guest, err);
	guest_close(&guest);
	if (result < 0)
		container_abandon(&session->container);
	return result;
}
