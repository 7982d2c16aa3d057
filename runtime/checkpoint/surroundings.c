#include "runtime/checkpoint/surroundings.h"

#include "runtime/linux/mount/calls.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/network.h"
#include "runtime/linux/streams.h"

void surroundings_close(struct surroundings *surroundings)
{
	for_each_in_array(fd, surroundings->namespaces)
		close_fd(fd);
	for_each(fd, surroundings->inherited)
		close_fd(fd);
	for_each(fd, surroundings->files)
		close_fd(fd);
	for_each(fd, surroundings->listeners)
		close_fd(fd);
	close_fd(&surroundings->pts);
}

int *surroundings_slot(struct arena *arena, struct surroundings *surroundings, size_t number)
{
	while (surroundings->inherited.count <= number)
		*array_push(arena, &surroundings->inherited) = -1;
	return &surroundings->inherited.items[number];
}

bool mounts_plan_device(const struct plan *plan, const char *path)
{
	for_each(device, plan->filesystem.devices)
		if (text_is(device->path, path))
			return true;
	return false;
}

static int check_mark(const void *context, struct error *err)
{
	(void)context, (void)err;
	return network_is_marked();
}

int surroundings_find_namespaces(const struct manifest *manifest, const struct plan *plan,
				 struct surroundings *surroundings, struct error *err)
{
	int *found = surroundings->namespaces;
	bool has_network = found[NAMESPACE_NETWORK] >= 0;

	for_each(entry, plan->config->os.namespaces) {
		struct oci_config only = {.os.namespaces = {entry, 1}};
		struct namespace_set set;
		/* For a user namespace, CRIU makes another with the same mappings. */
		if (found[entry->type] >= 0 ||
		    (entry->type == NAMESPACE_USER && manifest->joins_users &&
		     plan->config->os.uid_mappings.count))
			continue;
		if (namespaces_open(&only, &set, err) < 0)
			return err->code;
		found[entry->type] = set.of[entry->type];
	}
	if (found[NAMESPACE_USER] >= 0 || found[NAMESPACE_MOUNT] >= 0)
		return refuse(err, "CRIU cannot restore into an existing user or mount namespace");
	if (manifest->outside_pid != (found[NAMESPACE_PID] >= 0))
		return refuse(err,
			      "of the checkpoint and the config, only one joins a PID namespace");
	if (has_network)
		return 0;

	int *network = &found[NAMESPACE_NETWORK];
	if (*network >= 0 && plan->loopback_only &&
	    run_in_namespaces(*network, CLONE_NEWNET, check_mark, NULL, err) != true)
		close_fd(network);
	if (!manifest->outside_network)
		return *network < 0
			       ? 0
			       : refuse(err,
					"CRIU cannot restore this checkpoint into an existing network namespace");
	if (*network < 0 && !config_namespace(plan->config, NAMESPACE_NETWORK))
		return refuse(err,
			      "the checkpoint has a network namespace, and the config has none");
	if (*network < 0)
		*network = network_make_namespace(
			(struct network_setup){plan->loopback_only, plan->profile->hardened}, err);
	return *network < 0 ? *network : 0;
}

int surroundings_make_terminal(struct arena *arena, const struct manifest *manifest,
			       const struct plan *plan, struct surroundings *surroundings,
			       struct error *err)
{
	struct terminal terminal;
	string_list parameters = {};
	char *options = NULL;
	uid_t owner = 0;

	for_each(mount, manifest->mounts)
		if (mount->kind == OUTSIDE_PTS)
			options = arena_string(arena, mount->detail);
	for (const char *option; (option = strsep(&options, ","));)
		if (text_after(option, "gid=") || text_after(option, "mode=") ||
		    text_after(option, "ptmxmode="))
			*array_push(arena, &parameters) = option;
	for_each(file, manifest->descriptors)
		if (file->kind == OUTSIDE_TERMINAL && file->number == STDOUT_FILENO)
			owner = file->owner;
	close_fd(&surroundings->pts);
	surroundings->pts = mount_new(
		&(struct file_system){"devpts", "devpts", parameters, plan->filesystem.label}, err);
	if (surroundings->pts < 0 || terminal_open_in(surroundings->pts, owner, &terminal, err) < 0)
		return fail_within(err, "make a terminal");
	int *slot = surroundings_slot(arena, surroundings, STDOUT_FILENO);
	close_fd(slot);
	*slot = terminal.peer;
	return terminal.master;
}
