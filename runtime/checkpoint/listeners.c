#include "runtime/checkpoint/listeners.h"

#include <fnmatch.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/file.h"
#include "base/process.h"
#include "runtime/checkpoint/image_entries.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/checkpoint/supply.h"

/* The type of a file that CRIU opens by its path. */
#define CRIU_NAMED_FILE 1

bool listener_describe(int socket, struct listener *listener)
{
	/* The port is in the same place for IPv4. */
	struct sockaddr_in6 name = {};
	struct tcp_info info = {};

	/* The signals of O_ASYNC would go to a process that is no more. */
	if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) < 0 ||
	    info.tcpi_state != TCP_LISTEN || fcntl(socket, F_GETFL) & O_ASYNC ||
	    getsockname(socket, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}) < 0)
		return false;
	/* For a listener, these two fields have this meaning. */
	*listener = (struct listener){ntohs(name.sin6_port), info.tcpi_unacked, info.tcpi_sacked};
	return true;
}

static int find_held(const struct manifest *manifest, uint32_t inode)
{
	for_each(held, manifest->listeners)
		if (held->inode == inode)
			return (int)(held - manifest->listeners.items);
	return -1;
}

int listeners_take(struct subject *subject, const struct open_file *file, int socket,
		   struct error *err)
{
	struct surroundings *kept = subject->dump->kept;
	struct listener listener;

	if (!subject->dump->keeps_listeners || !listener_describe(socket, &listener))
		return false;
	if (find_held(subject->manifest, file->status.stx_ino) >= 0)
		return true;
	process_raise_file_limit();
	int copy = fcntl(socket, F_DUPFD_CLOEXEC, 3);
	if (copy < 0)
		return fail(err, -errno, "hold on to port %u", listener.port);
	*array_push(subject->arena, &kept->listeners) = copy;
	*array_push(subject->arena, &subject->manifest->listeners) =
		(struct held_listener){file->status.stx_ino, listener.backlog};
	/* Nobody accepts for a while, so as many may wait as the network namespace allows. */
	listen(socket, INT_MAX);
	return true;
}

void listeners_settle(const struct manifest *manifest, const struct surroundings *surroundings)
{
	for (size_t i = 0; i < manifest->listeners.count && i < surroundings->listeners.count; i++)
		listen(surroundings->listeners.items[i], (int)manifest->listeners.items[i].backlog);
}

/* CRIU takes a handed descriptor only in place of a file, which it knows by its path. */
static int disguise(const struct restoring *restoring, Criu__File *file, int socket,
		    struct error *err)
{
	static Criu__Owner nobody = CRIU__OWNER__INIT;
	Criu__NamedFile *named = arena_new(restoring->arena, Criu__NamedFile);

	criu__named_file__init(named);
	named->id = file->id;
	named->owner = &nobody;
	/* Under /proc, where no file of the workload's can have that path. */
	named->path = arena_printf(restoring->arena, "/proc/runcage-listener-%u", file->id);
	file->type = CRIU_NAMED_FILE;
	file->named = named;
	file->internet = NULL;
	return request_inherit(restoring->request, named->path + 1, socket, err);
}

/* Each table of descriptors repeats the type of every file. */
static int disguise_in_table(const struct restoring *restoring, int image, int view,
			     const char *name, const fd_array *ids, struct error *err)
{
	struct image_entries table;

	if (image_entries_read(restoring->arena, image, name, &criu__descriptor__descriptor, &table,
			       err) < 0)
		return err->code;
	for_each(message, table.messages) {
		Criu__Descriptor *descriptor = *message;
		if (array_has(*ids, (int)descriptor->file))
			descriptor->type = CRIU_NAMED_FILE;
	}
	return image_entries_show(view, &table, err);
}

int listeners_supply(const struct restoring *restoring, int image, int view, struct error *err)
{
	const fd_array *sockets = &restoring->restore->surroundings->listeners;
	struct image_entries files;
	fd_array ids = {};

	if (sockets->count == 0)
		return 0;
	if (image_entries_read(restoring->arena, image, "files.img", &criu__file__descriptor,
			       &files, err) < 0)
		return err->code;
	for_each(message, files.messages) {
		Criu__File *file = *message;
		int index =
			file->internet ? find_held(restoring->manifest, file->internet->inode) : -1;
		if (index < 0 || (size_t)index >= sockets->count)
			continue;
		if (disguise(restoring, file, sockets->items[index], err) < 0)
			return err->code;
		*array_push(restoring->arena, &ids) = (int)file->id;
	}
	for_each(part, restoring->manifest->files)
		if (fnmatch("fdinfo-*", part->name, 0) == 0 &&
		    disguise_in_table(restoring, image, view, part->name, &ids, err) < 0)
			return err->code;
	return image_entries_show(view, &files, err);
}
