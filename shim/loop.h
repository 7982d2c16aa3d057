/* The shim's one thread: descriptors and timers around epoll. With no timer set, it never wakes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/queue.h>

#include "base/error.h"

/* Owns its descriptor. */
struct watch {
	int fd;
	void (*ready)(void *context);
	void *context;
	uint32_t events;
};

struct timer {
	void (*expired)(void *context);
	void *context;
	int64_t deadline;
	bool is_set;
	TAILQ_ENTRY(timer) entry;
};

int loop_open(struct error *err);

/* Handles one event, so a handler may free any watch or timer that it has stopped. */
void loop_turn(void);

/* With no events, not even a hang-up is reported. */
void watch_for(struct watch *watch, uint32_t events);
void watch_close(struct watch *watch);

void timer_set(struct timer *timer, int64_t milliseconds);
void timer_stop(struct timer *timer);
