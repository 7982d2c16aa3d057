/*
 * virtiofsd holds a descriptor for each file that this kernel remembers, and the kernel forgets
 * none while it has memory to spare. So it is made to, before the host's limit is reached.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "base/file.h"
#include "runtime/tiers/microvm/agent/agent.h"

/* About as many as a guest can look up. */
#define FILES_PER_MS 50
#define MIN_INTERVAL_MS 20

static long most_unused;

static void look(void *timer)
{
	char state[64] = "", *unused;

	/* It begins with the number of names, and of those that nothing uses. */
	read_value_at(AT_FDCWD, "/proc/sys/fs/dentry-state", state, sizeof(state));
	strtol(state, &unused, 10);
	if (strtol(unused, NULL, 10) > most_unused)
		write_value_at(AT_FDCWD, "/proc/sys/vm/drop_caches", "2");
	timer_set(timer, MAX(most_unused / FILES_PER_MS, MIN_INTERVAL_MS));
}

void cache_keep_within(uint32_t max_files)
{
	static struct timer timer = {look, &timer};

	most_unused = max_files / 2;
	timer_set(&timer, MAX(most_unused / FILES_PER_MS, MIN_INTERVAL_MS));
}
