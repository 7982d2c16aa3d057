/* The connections that wait in the listeners of a container that dozes. */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/listeners.h"
#include "runtime/checkpoint/surroundings.h"
#include "shim/idle/idle.h"

#define PROBE_ANSWER "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
#define LARGEST_PROBE 65536

/* The shim keeps no copy of a listener: that would keep the port taken if the keeper died. */
int queue_watch(const struct container *container)
{
	const struct hibernation *hibernation = &container->record.hibernation;
	auto_close int holder = process_open(&hibernation->holder);
	auto_close int watch = or_errno(epoll_create1(EPOLL_CLOEXEC));

	for_each(number, hibernation->listeners) {
		auto_close int socket = process_take_fd(holder, *number);
		if (epoll_ctl(watch, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN}) < 0)
			return or_errno(-1);
	}
	return take_fd(&watch);
}

static void answer_probe(int listener)
{
	auto_close int probe = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	/* Drops the request unread. If it were left, the close would reset the connection. */
	syscall(SYS_recvfrom, probe, NULL, LARGEST_PROBE, MSG_TRUNC, NULL, NULL);
	send(probe, PROBE_ANSWER, strlen(PROBE_ANSWER), MSG_NOSIGNAL);
}

/* A queue keeps its order, and nobody else accepts, so those that were counted come first. */
bool queue_answer_probes(const struct container *container, const struct sentry *sentry)
{
	const struct hibernation *hibernation = &container->record.hibernation;
	auto_surroundings struct surroundings waiting = NO_SURROUNDINGS;
	auto_close int holder = process_open(&hibernation->holder);
	ARRAY(uint32_t) counts = {};
	uint32_t total = 0;

	for_each(number, hibernation->listeners) {
		int socket = process_take_fd(holder, *number);
		struct listener listener;

		*array_push(container->arena, &waiting.listeners) = socket;
		if (!listener_describe(socket, &listener))
			return false;
		*array_push(container->arena, &counts) = listener.queued;
		total += listener.queued;
	}
	if (total == 0 || !sentry_saw_only_probes(sentry, total))
		return false;
	for (size_t i = 0; i < counts.count; i++)
		while (counts.items[i]-- > 0)
			answer_probe(waiting.listeners.items[i]);
	return true;
}
