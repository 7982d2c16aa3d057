/* Keeps the pipes empty that nobody reads any more, so that their writers can go on. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/pump.h"
#include "sandbox/guest/process.h"

#define MAX_DISCARDED 256

struct discarded {
	struct pump pump;
	LIST_ENTRY(discarded) entry;
};

static LIST_HEAD(, discarded) all;
static int count;

static ino_t inode_of(int pipe)
{
	struct stat about;

	return fstat(pipe, &about) == 0 ? about.st_ino : 0;
}

static void drop_bytes(void *discarded, const char *bytes, size_t size)
{
	(void)discarded, (void)bytes, (void)size;
}

static void forget(void *context)
{
	struct discarded *discarded = context;

	LIST_REMOVE(discarded, entry);
	free(discarded);
	count--;
}

/* With no room left, the pipe is closed, and its writer gets SIGPIPE. */
void discard_output(int pipe)
{
	struct discarded *discarded = count < MAX_DISCARDED ? malloc(sizeof(*discarded)) : NULL;

	if (!discarded) {
		close(pipe);
		return;
	}
	*discarded =
		(struct discarded){{.take = drop_bytes, .ended = forget, .context = discarded}};
	LIST_INSERT_HEAD(&all, discarded, entry);
	pump_start(&discarded->pump, pipe, -1);
	count++;
}

int discard_take_back(int write_end)
{
	ino_t pipe = inode_of(write_end);
	struct discarded *discarded;

	LIST_FOREACH(discarded, &all, entry)
	{
		struct pump *pump = &discarded->pump;
		if (!pipe || inode_of(pump->source.fd) != pipe)
			continue;
		/* With a writer left, this does not end the pump. */
		pump_flush(pump);
		int read_end = pump->source.fd;
		pump->borrows_source = true;
		pump_stop(pump);
		forget(discarded);
		return read_end;
	}
	return -1;
}
