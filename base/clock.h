/* Deadlines and time stamps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NO_DEADLINE INT64_MAX

/* Milliseconds on the monotonic clock; a deadline is such a value. */
int64_t clock_now_ms(void);
int64_t clock_now_us(void);
/* Milliseconds since 1970. */
int64_t clock_wall_ms(void);

/* What is left of a deadline, as poll() wants it. */
int clock_timeout(int64_t deadline);

/* 0 once `fd` is readable or hung up, -ETIMEDOUT at the deadline. */
int wait_readable(int fd, int64_t deadline);

struct timestamp {
	char text[40];
};

/* A moment since 1970, or the present one, in RFC 3339, in UTC, with nanoseconds. */
struct timestamp timestamp_of(struct timespec time);
struct timestamp timestamp_now(void);

static inline bool time_is_before(struct timespec one, struct timespec other)
{
	return one.tv_sec < other.tv_sec ||
	       (one.tv_sec == other.tv_sec && one.tv_nsec < other.tv_nsec);
}
