#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>

int64_t clock_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void)
{
	return clock_now_us() / 1000;
}

int64_t clock_wall_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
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

static int days_in(int year, int month)
{
	static const char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

	return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* Not with gmtime(), which first loads the local time zone. */
struct timestamp timestamp_of(struct timespec time)
{
	struct timestamp stamp;
	int year = 1970, month = 0, day = (int)(time.tv_sec / 86400);
	int second = (int)(time.tv_sec % 86400);

	while (day >= days_in(year, month)) {
		day -= days_in(year, month);
		month = (month + 1) % 12;
		year += month == 0;
	}
	const struct tm parts = {second % 60, second / 60 % 60, second / 3600, day + 1,
				 month,	      year - 1900};
	size_t used = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(stamp.text + used, sizeof(stamp.text) - used, ".%09ldZ", time.tv_nsec);
	return stamp;
}

struct timestamp timestamp_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return timestamp_of(now);
}
