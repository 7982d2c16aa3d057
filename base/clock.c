#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

int64_t clock_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int clock_timeout(int64_t deadline)
{
	if (deadline == NO_DEADLINE)
		return -1;
	int64_t left = deadline - clock_now_ms();
	return left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

int wait_readable(int fd, int64_t deadline)
{
	struct pollfd watched = {.fd = fd, .events = POLLIN};

	for (;;) {
		int ready = poll(&watched, 1, clock_timeout(deadline));
		if (ready > 0)
			return 0;
		if (ready < 0 && errno != EINTR)
			return -errno;
		if (clock_timeout(deadline) == 0)
			return -ETIMEDOUT;
	}
}

struct timestamp timestamp_now(void)
{
	struct timestamp stamp;
	struct timespec now;
	struct tm parts;

	clock_gettime(CLOCK_REALTIME, &now);
	gmtime_r(&now.tv_sec, &parts);
	size_t used = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(stamp.text + used, sizeof(stamp.text) - used, ".%09ldZ", now.tv_nsec);
	return stamp;
}
