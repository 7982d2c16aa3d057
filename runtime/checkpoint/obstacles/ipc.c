/* What lives in the IPC namespace, and is neither in the image nor there at the restore. */
#include "base/file.h"
#include "runtime/checkpoint/obstacles/obstacles.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/namespaces.h"

static int count_queues(const void *context, struct error *err)
{
	auto_close int queues = mount_new(&(struct file_system){"mqueue", "mqueue"}, err);
	auto_closedir DIR *listing = queues < 0 ? NULL : open_listing(queues, ".");

	(void)context;
	if (queues < 0)
		return queues == -ENODEV ? 0 : queues;
	return listing && next_entry(listing);
}

/* A segment can be removed meanwhile, and one that is marked goes with its last user. */
static int check_segments(struct subject *subject, struct error *err)
{
	for_each(pid, subject->processes) {
		auto_buffer struct buffer map = {};
		process_file_read(*pid, "maps", &map);
		if (strstr(buffer_text(&map), " /SYSV"))
			return refuse(
				err,
				"%s has System V shared memory of an IPC namespace that is not its own",
				process_describe(subject->arena, *pid));
	}
	return 0;
}

int obstacles_in_ipc(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;

	if (!config_makes_namespace(dump->plan->config, NAMESPACE_IPC))
		return dump->kept ? check_segments(subject, err) : 0;
	auto_close int namespace = namespace_open(dump->init, NAMESPACE_IPC, err);
	int found = namespace < 0
			    ? namespace
			    : run_in_namespaces(namespace, CLONE_NEWIPC, count_queues, NULL, err);
	if (found <= 0)
		return found;
	return would_lose(subject, err, "it has a POSIX message queue, which a restore drops");
}
