#include "shim/loop.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

static int poller = -1;
/* The soonest comes first. */
static TAILQ_HEAD(timer_queue, timer) timers = TAILQ_HEAD_INITIALIZER(timers);

int loop_open(struct error *err)
{
	poller = epoll_create1(EPOLL_CLOEXEC);
	return poller < 0 ? fail(err, -errno, "make the event loop") : 0;
}

void loop_turn(void)
{
	struct timer *timer = TAILQ_FIRST(&timers);
	int timeout = clock_timeout(timer ? timer->deadline : NO_DEADLINE);
	struct epoll_event event;

	if (timer && timeout == 0) {
		timer_stop(timer);
		timer->expired(timer->context);
	} else if (epoll_wait(poller, &event, 1, timeout) == 1) {
		struct watch *watch = event.data.ptr;
		watch->ready(watch->context);
	}
}

void watch_for(struct watch *watch, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.ptr = watch};
	int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

	if (watch->fd < 0 || events == watch->events)
		return;
	if (epoll_ctl(poller, operation, watch->fd, &event) < 0)
		warning("watch a descriptor: %s", strerror(errno));
	else
		watch->events = events;
}

void watch_close(struct watch *watch)
{
	/* Closing is not enough: a worker may hold a copy of the descriptor. */
	watch_for(watch, 0);
	close_fd(&watch->fd);
}

void timer_set(struct timer *timer, int64_t milliseconds)
{
	timer_stop(timer);
	timer->deadline = clock_now_ms() + milliseconds;
	timer->is_set = true;

	struct timer *sooner = TAILQ_LAST(&timers, timer_queue);
	while (sooner && sooner->deadline > timer->deadline)
		sooner = TAILQ_PREV(sooner, timer_queue, entry);
	if (sooner)
		TAILQ_INSERT_AFTER(&timers, sooner, timer, entry);
	else
		TAILQ_INSERT_HEAD(&timers, timer, entry);
}

void timer_stop(struct timer *timer)
{
	if (timer->is_set)
		TAILQ_REMOVE(&timers, timer, entry);
	timer->is_set = false;
}
