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

/* Each table has a heading, and then a row for each object. */
static int count_objects(const void *context, struct error *err)
{
	static const char *const tables[] = {"/proc/sysvipc/msg", "/proc/sysvipc/sem",
					     "/proc/sysvipc/shm"};

	for_each_in_array(table, tables) {
		char text[512] = "";
		if (read_value_at(AT_FDCWD, *table, text, sizeof(text)) >= 0 && strchr(text, '\n'))
			return 1;
	}
	return count_queues(context, err);
}

int obstacles_in_ipc(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;
	bool is_own = config_makes_namespace(dump->plan->config, NAMESPACE_IPC);

	if (!is_own && !dump->options->moves)
		return dump->kept ? check_segments(subject, err) : 0;
	auto_close int namespace = namespace_open(dump->init, NAMESPACE_IPC, err);
	int found = namespace < 0
			    ? namespace
			    : run_in_namespaces(namespace, CLONE_NEWIPC,
						is_own ? count_queues : count_objects, NULL, err);
	if (found <= 0)
		return found;
	if (!is_own)
		return refuse(
			err,
			"its IPC namespace has a queue, a semaphore or shared memory, which no copy has");
	return would_lose(subject, err, "it has a POSIX message queue, which a restore drops");
}
