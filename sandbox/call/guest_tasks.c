#include "sandbox/call/guest_tasks.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/launch/gvisor.h"

/* EAGAIN, as a traced call's result. Its first character does not occur in it again. */
#define REFUSAL "=11 (try again)"

int guest_tasks_open(pid_t init, struct guest_tasks *tasks, struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/root" GVISOR_TRACE, init);
	int trace = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	*tasks = (struct guest_tasks){trace >= 0, trace};
	return trace < 0 ? fail(err, trace, "open gVisor's trace") : 0;
}

void guest_tasks_close(struct guest_tasks *tasks)
{
	if (tasks->watched)
		close_fd(&tasks->trace);
	tasks->watched = false;
}

void guest_tasks_read(struct guest_tasks *tasks)
{
	char bytes[16384];

	/* No more than the pipe holds, so that a flood cannot keep the caller from its limits. */
	for (ssize_t total = 0, count; tasks->watched && total < GVISOR_TRACE_SIZE;
	     total += count) {
		count = read(tasks->trace, bytes, sizeof(bytes));
		if (count <= 0)
			return;
		for (ssize_t i = 0; i < count && !tasks->refused; i++) {
			tasks->matched = bytes[i] == REFUSAL[tasks->matched]
						 ? tasks->matched + 1
						 : bytes[i] == REFUSAL[0];
			tasks->refused = !REFUSAL[tasks->matched];
		}
	}
}
