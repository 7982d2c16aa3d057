/* Learns from gVisor's trace how often its guest was refused a new task, which nothing counts. */
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/tiers/gvisor/gvisor.h"

#define TRACE_SIZE (1 << 20)
#define TALLY GVISOR_STAGE "/refusals"
/* The init hangs up on whoever connects here, once the tally has caught up with the trace. */
#define CATCH_UP GVISOR_STAGE "/catch-up"
#define CATCH_UP_MS 2000

/* EAGAIN, as a traced call's result. Its first character does not occur in it again. */
#define REFUSAL "=11 (try again)"

/* The guest's forks wait while the FIFO is full. */
static void read_trace(void *context)
{
	struct gvisor_trace *trace = context;
	char bytes[16384];

	/* No more than the FIFO holds, so that a flood cannot keep the init from its signals. */
	for (ssize_t total = 0, count; total < TRACE_SIZE; total += count) {
		count = read(trace->log.fd, bytes, sizeof(bytes));
		if (count <= 0)
			return;
		for (ssize_t i = 0; i < count; i++) {
			trace->matched = bytes[i] == REFUSAL[trace->matched]
						 ? trace->matched + 1
						 : bytes[i] == REFUSAL[0];
			if (trace->matched < strlen(REFUSAL))
				continue;
			trace->matched = 0;
			(void)!ftruncate(trace->tally, ++trace->refusals);
		}
	}
}

static void catch_up(void *context)
{
	struct gvisor_trace *trace = context;
	auto_close int reader = accept4(trace->readers.fd, NULL, NULL, SOCK_CLOEXEC);

	read_trace(trace);
}

int gvisor_trace_open(struct gvisor_trace *trace, struct error *err)
{
	/* Open for writing too, so that it never reads an end of file. */
	int log = or_errno(mkfifo(GVISOR_TRACE, 0600))
			  ?: open_at(AT_FDCWD, GVISOR_TRACE, O_RDWR | O_NONBLOCK);
	int sized = log < 0 ? log : or_errno(fcntl(log, F_SETPIPE_SZ, TRACE_SIZE));
	int tally = sized < 0 ? sized : open_at(AT_FDCWD, TALLY, O_WRONLY | O_CREAT);
	int readers = tally < 0 ? tally : unix_listen(CATCH_UP, SOCK_STREAM | SOCK_NONBLOCK);

	if (readers < 0)
		return fail(err, readers, "make the FIFO for gVisor's trace");
	*trace = (struct gvisor_trace){{log, read_trace, trace}, {readers, catch_up, trace}, tally};
	watch_for(&trace->log, POLLIN);
	watch_for(&trace->readers, POLLIN);
	return 0;
}

uint64_t gvisor_count_refused_tasks(pid_t init)
{
	char path[64];
	struct stat tally;

	snprintf(path, sizeof(path), "/proc/%d/root" CATCH_UP, init);
	auto_close int caught_up = unix_connect(path, SOCK_STREAM | SOCK_NONBLOCK);
	/* A frozen init does not answer, and its last count has to do. */
	if (caught_up >= 0)
		wait_readable(caught_up, clock_now_ms() + CATCH_UP_MS);
	snprintf(path, sizeof(path), "/proc/%d/root" TALLY, init);
	return stat(path, &tally) < 0 ? 0 : (uint64_t)tally.st_size;
}
