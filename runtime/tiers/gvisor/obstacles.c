/* What runsc would save without a word, and then lose or fail to restore. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/dump.h"
#include "runtime/tiers/gvisor/init.h"
#include "runtime/tiers/gvisor/reports.h"

/*
 * To save its own structures, gVisor builds others that have been seen to be four times as large.
 * They are its anonymous memory, less what it has when it is idle. runsc's commands take some too.
 */
#define IDLE_BYTES (12 << 20)
#define GROWTH 5
#define COMMAND_BYTES (16 << 20)
#define MAX_LISTING_BYTES (16 << 20)
/* How the names of the guest's files begin in /proc, and how they may end. */
#define GOFERS_ROOT "/root/"
#define DELETED " (deleted)"
#define NS_PER_SECOND 1000000000LL
/* Between the time of a file and gVisor's own clock. */
#define CLOCKS_DIFFER_NS 5000000

int obstacles_check_container(struct init *init, struct error *err)
{
	const struct child *child = init->child;
	const struct held_memory held = memory_held(child->launch->cgroup);
	uint64_t needed =
		COMMAND_BYTES + GROWTH * (held.anonymous - MIN(held.anonymous, IDLE_BYTES));

	if (child->plan->process.oci->terminal)
		return refuse(err, "gVisor would pass no more signals to its terminal");
	if (child->launch->io->kept_fds)
		return refuse(err,
			      "gVisor would not give it back the descriptors that it was passed");
	/* Running out would kill the guest. */
	if (held.total + needed > held.limit)
		return fail_saying(err, -ENOMEM,
				   "it uses %" PRIu64 " of its %" PRIu64
				   " MiB of memory, and gVisor may need %" PRIu64
				   " more to save it",
				   held.total >> 20, held.limit >> 20, needed >> 20);
	return 0;
}

int obstacles_check_processes(struct init *init, struct error *err)
{
	auto_buffer struct buffer text = {};
	struct stat mark;

	if (stat(GVISOR_EXEC_MARK, &mark) < 0)
		return 0;
	int64_t first_exec =
		mark.st_mtim.tv_sec * NS_PER_SECOND + mark.st_mtim.tv_nsec - CLOCKS_DIFFER_NS;
	auto_close int listing = or_errno(memfd_create("processes", MFD_CLOEXEC));
	if (listing < 0)
		return fail(err, listing, "list its processes");
	if (runsc_ask(init, "trace procfs " GUEST_ID, listing, runsc_patience(0), err) < 0)
		return err->code;
	int result = read_from_start(listing, MAX_LISTING_BYTES, &text);
	if (result < 0)
		return fail(err, result, "list its processes");
	if (examine_confined(report_find_entered_process, &text, &first_exec, err) < 0)
		return err->code;
	unlink(GVISOR_EXEC_MARK);
	return 0;
}

/* gVisor knows of those that the guest has deleted, but not of the host's. */
int obstacles_check_files(struct error *err)
{
	auto_arena struct arena arena = {};
	auto_closedir DIR *listing =
		open_listing(AT_FDCWD, arena_printf(&arena, "/proc/%d/fd", init_read_sentry_pid()));

	if (!listing)
		return fail(err, -errno, "list the files that gVisor has open");
	for (struct dirent *entry; (entry = next_entry(listing));) {
		const char *name = text_after(path_read_link(&arena, dirfd(listing), entry->d_name),
					      GOFERS_ROOT);
		size_t length = name ? strlen(name) : 0;
		if (length > strlen(DELETED) && text_is(name + length - strlen(DELETED), DELETED))
			return fail_saying(err, -EBUSY, "it still uses the deleted file /%.*s",
					   (int)(length - strlen(DELETED)), name);
	}
	return 0;
}
