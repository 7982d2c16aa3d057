#include "base/loop.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"

/* Those that the last poll() found ready come first. */
static TAILQ_HEAD(, watch) watches = TAILQ_HEAD_INITIALIZER(watches);
/* The soonest comes first. */
static TAILQ_HEAD(timer_queue, timer) timers = TAILQ_HEAD_INITIALIZER(timers);

static void poll_watches(int timeout)
{
	static struct buffer room;
	struct watch *watch, *next;
	size_t count = 0;

	room.size = 0;
	TAILQ_FOREACH(watch, &watches, entry)
		buffer_add(&room, &(struct pollfd){watch->fd, watch->events},
			   sizeof(struct pollfd));
	struct pollfd *polled = (struct pollfd *)room.bytes;
	if (poll(polled, room.size / sizeof(*polled), timeout) <= 0)
		return;
	for (watch = TAILQ_FIRST(&watches); watch; watch = next) {
		next = TAILQ_NEXT(watch, entry);
		watch->is_due = polled[count++].revents != 0;
		if (watch->is_due) {
			TAILQ_REMOVE(&watches, watch, entry);
			TAILQ_INSERT_HEAD(&watches, watch, entry);
		}
	}
}

void loop_turn(void)
{
	struct timer *timer = TAILQ_FIRST(&timers);
	int timeout = clock_timeout(timer ? timer->deadline : NO_DEADLINE);

	/* A timer waits until the descriptors have had their turn, and they for no other poll(). */
	if (TAILQ_EMPTY(&watches) || !TAILQ_FIRST(&watches)->is_due) {
		poll_watches(timeout);
		if (timer && timeout == 0) {
			timer_stop(timer);
			timer->expired(timer->context);
			return;
		}
	}
	struct watch *watch = TAILQ_FIRST(&watches);
	if (watch && watch->is_due) {
		watch->is_due = false;
		TAILQ_REMOVE(&watches, watch, entry);
		TAILQ_INSERT_TAIL(&watches, watch, entry);
		watch->ready(watch->context);
	}
}

void loop_forget(void)
{
	while (!TAILQ_EMPTY(&watches))
		watch_for(TAILQ_FIRST(&watches), 0);
	while (!TAILQ_EMPTY(&timers))
		timer_stop(TAILQ_FIRST(&timers));
}

void watch_for(struct watch *watch, short events)
{
	if (watch->fd < 0)
		events = 0;
	if (events == watch->events)
		return;
	if (watch->events)
		TAILQ_REMOVE(&watches, watch, entry);
	if (events)
		TAILQ_INSERT_TAIL(&watches, watch, entry);
	watch->events = events;
	watch->is_due = false;
}

void watch_close(struct watch *watch)
{
	watch_for(watch, 0);
	close_fd(&watch->fd);
}

void timer_set(struct timer *timer, int64_t milliseconds)
{
	timer_stop(timer);
	if (__builtin_add_overflow(clock_now_ms(), milliseconds, &timer->deadline))
		timer->deadline = NO_DEADLINE;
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
