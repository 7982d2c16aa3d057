#include "runtime/sandbox/egress/localhost.h"

#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#define NAME "localhost"

static int listen_on_loopback(uint16_t port)
{
	const struct sockaddr_in local = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, (const struct sockaddr *)&local, sizeof(local)) < 0 ||
	    listen(fd, EGRESS_MOST_CONNECTIONS) < 0)
		return or_errno(-1);
	return take_fd(&fd);
}

int localhost_open(struct names *names, struct error *err)
{
	for_each(rule, names->rules->hosts) {
		if (!host_rule_covers(rule, NAME))
			continue;
		if (names->count == EGRESS_MOST_LISTENERS)
			return refuse(err, "at most %d ports of " NAME " can be allowed",
				      EGRESS_MOST_LISTENERS);
		int fd = listen_on_loopback(rule->port);
		/* The rule is there twice, or another container of the pod answers already. */
		if (fd == -EADDRINUSE)
			continue;
		if (fd < 0)
			return fail(err, fd, "open " NAME ":%u in the container", rule->port);
		names->listeners[names->count++] =
			(struct listener){fd, INADDR_LOOPBACK, rule->port, .host = NAME};
	}
	return 0;
}

void localhost_keep_open(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		if (names->listeners[i].address == INADDR_LOOPBACK)
			names->listeners[i].last_used = NO_DEADLINE;
}
