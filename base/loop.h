/*
 * The event loop of a process that has no other thread: descriptors and timers around poll(). With
 * no timer set, it never wakes. A watch or a timer stays where it is for as long as it is active.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* Starts as `{fd, ready, context}`. A descriptor of -1 is never ready. */
struct watch {
	int fd;
	void (*ready)(void *context);
	void *context;
	short events;
	bool is_due;
	TAILQ_ENTRY(watch) entry;
};

/* Starts as `{expired, context}`. */
struct timer {
	void (*expired)(void *context);
	void *context;
	int64_t deadline;
	bool is_set;
	TAILQ_ENTRY(timer) entry;
};

/* Handles one event, so a handler may free any watch or timer that it has stopped. */
void loop_turn(void);
/* In a forked child: drops the watches and timers of the parent. */
void loop_forget(void);

/* POLLIN or POLLOUT. With no events, not even a hang-up is reported. */
void watch_for(struct watch *watch, short events);
/* Also closes its descriptor. */
void watch_close(struct watch *watch);

void timer_set(struct timer *timer, int64_t milliseconds);
void timer_stop(struct timer *timer);

/* A handler whose context is a bool. */
static inline void loop_raise_flag(void *flag)
{
	*(bool *)flag = true;
}
