#include "runtime/monitor/egress/networks.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"

static int open_network_of(const struct container *container)
{
	auto_close int pidfd = process_open(&container->record.init);
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/net", container->record.init.pid);
	auto_close int network = pidfd < 0 ? pidfd : open_at(AT_FDCWD, path, O_RDONLY);
	return network >= 0 && process_has_ended(pidfd) ? -ESRCH : take_fd(&network);
}

/* False if the container only joined `inner`. Otherwise `*path` is what its engine gave it. */
static bool made_network(const struct container *container, int inner, const char **path)
{
	const struct oci_namespace *entry = config_namespace(container->config, NAMESPACE_NETWORK);

	*path = entry ? entry->path : NULL;
	return !*path || !is_open_on(inner, *path);
}

/* By the namespace itself, as an image could bring along an annotation that names any pod. */
static int find_engine_network(const struct container *container, int inner, const char **path,
			       struct error *err)
{
	string_list ids = {};

	if (made_network(container, inner, path))
		return 0;
	if (container_list(container->arena, container->root, &ids, err) < 0)
		return err->code;
	for_each(id, ids) {
		auto_container struct container other = NO_CONTAINER;

		if (container_open(container->arena, container->root, *id, UNLOCKED, &other, err) <
		    0)
			continue;
		const char *link =
			arena_printf(container->arena, "/proc/%d/ns/net", other.record.init.pid);
		if (is_open_on(inner, link) && container_read_config(&other, err) == 0 &&
		    made_network(&other, inner, path))
			return 0;
	}
	return fail_saying(err, -ENOENT, "find the container that the network of %s was made for",
			   container->id);
}

int egress_open_networks(const struct container *container, int *inner, int *outer,
			 bool *from_engine, struct error *err)
{
	auto_close int network = open_network_of(container);
	const char *path;

	if (network < 0)
		return fail(err, network, "open the network of container %s", container->id);
	if (find_engine_network(container, network, &path, err) < 0)
		return err->code;
	*from_engine = path != NULL;
	*outer = open_at(AT_FDCWD, path ? path : "/proc/self/ns/net", O_RDONLY);
	if (*outer < 0)
		return fail(err, *outer, "open the network to dial from, %s", path ? path : "ours");
	*inner = take_fd(&network);
	return 0;
}
