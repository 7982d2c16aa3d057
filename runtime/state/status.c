/* A container's status is never stored: it is read from the kernel, so it cannot go stale. */
#include "base/cleanup.h"
#include "runtime/launch/gate.h"
#include "runtime/state/container.h"

static bool is_alive(const struct process_identity *process)
{
	auto_close int pidfd = process_open(process);

	/* What cannot be looked at must not be taken for ended, and deleted. */
	return pidfd != -ESRCH;
}

enum container_status container_status(const struct container *container)
{
	const struct record *record = &container->record;

	if (record->hibernation.asleep)
		return STATUS_PAUSED;
	if (record->init.pid == 0 || record->restoring)
		return is_alive(&record->creator) ? STATUS_CREATING : STATUS_STOPPED;
	/* Before the init is looked at, or one that has just died would seem to have passed. */
	enum gate_state gate = gate_state(container->dir);
	if (!is_alive(&record->init))
		return STATUS_STOPPED;
	if (gate == GATE_BEING_MADE)
		return STATUS_CREATING;
	if (gate == GATE_WAITING)
		return STATUS_CREATED;
	return cgroup_is_frozen(&record->cgroup) ? STATUS_PAUSED : STATUS_RUNNING;
}

const char *container_status_name(enum container_status status)
{
	static const char *const names[] = {
		[STATUS_CREATING] = "creating", [STATUS_CREATED] = "created",
		[STATUS_RUNNING] = "running",	[STATUS_PAUSED] = "paused",
		[STATUS_STOPPED] = "stopped",
	};

	return names[status];
}

struct json *container_state(const struct container *container, enum container_status status)
{
	struct arena *arena = container->arena;
	const struct record *record = &container->record;
	struct json *state = json_add(arena, NULL, NULL, JSON_OBJECT);
	bool has_init = status != STATUS_STOPPED &&
			(!record->hibernation.asleep || container_tier(container)->has_own_kernel);

	json_add_text(arena, state, "ociVersion", OCI_VERSION);
	json_add_text(arena, state, "id", container->id);
	json_add_signed(arena, state, "pid", has_init ? record->init.pid : 0);
	json_add_text(arena, state, "status", container_status_name(status));
	json_add_text(arena, state, "bundle", record->bundle);
	json_add_text(arena, state, "rootfs", record->rootfs);
	json_add_text(arena, state, "created", record->created);
	string_map annotations = {};
	if (container->config)
		for_each(entry, container->config->annotations)
			*array_push(arena, &annotations) = *entry;
	if (status == STATUS_PAUSED)
		string_map_set(arena, &annotations, "org.runcage.paused",
			       record->hibernation.asleep ? "hibernated" : "frozen");
	if (annotations.count)
		json_attach(state, "annotations",
			    schema_encode(arena, &schema_string_map, &annotations));
	return state;
}
