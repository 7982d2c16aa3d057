#include "sandbox/storage/room.h"

#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/file.h"

/* Beside the overlay's folders, out of the sandbox's sight. */
#define SURPLUS_NAME "surplus"
#define SHORTFALL_NAME "shortfall"
/* Smaller changes are not worth a write. */
#define STEP (4 << 20)

static int64_t free_bytes(const struct statvfs *space)
{
	return (int64_t)(space->f_bavail * space->f_frsize);
}

static int64_t allocated_bytes(int dir, const char *name)
{
	struct stat about;

	return fstatat(dir, name, &about, AT_EMPTY_PATH) < 0 ? 0 : about.st_blocks * 512;
}

int room_set_size(int top, uint64_t size)
{
	auto_close int surplus = open_at(top, SURPLUS_NAME, O_WRONLY | O_CREAT | O_EXCL);
	struct statvfs inside;

	if (surplus < 0 || fstatvfs(surplus, &inside) < 0)
		return surplus < 0 ? surplus : or_errno(-1);
	int64_t excess = free_bytes(&inside) - (int64_t)size;
	return excess > 0 ? or_errno(fallocate(surplus, 0, 0, excess)) : 0;
}

bool room_follow_host(int top, int file)
{
	struct statvfs inside, host;

	if (fstatvfs(top, &inside) < 0 || fstatvfs(file, &host) < 0)
		return false;
	int64_t taken = allocated_bytes(top, SHORTFALL_NAME);
	int64_t used = (int64_t)((inside.f_blocks - inside.f_bfree) * inside.f_frsize) - taken -
		       allocated_bytes(top, SURPLUS_NAME);
	int64_t unwritten = MAX(0, used - allocated_bytes(file, ""));
	int64_t given = MAX(0, free_bytes(&host) - HOSTS_RESERVE - unwritten);
	int64_t wanted = MAX(0, free_bytes(&inside) + taken - given);

	if (wanted == taken || (wanted && given && llabs(wanted - taken) < STEP))
		return taken > 0;
	auto_close int shortfall = open_at(top, SHORTFALL_NAME, O_WRONLY | O_CREAT);
	/* The next look mends what a race with a writer has left. */
	(void)!(wanted > taken ? fallocate(shortfall, 0, 0, wanted) : ftruncate(shortfall, wanted));
	return wanted > 0;
}
