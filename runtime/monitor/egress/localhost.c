#include "runtime/monitor/egress/localhost.h"

#include <sys/socket.h>

#include "base/clock.h"

#define NAME "localhost"

int localhost_open(struct names *names, struct error *err)
{
	for_each(rule, names->rules->hosts) {
		if (!host_rule_covers(rule, NAME))
			continue;
		if (names->count == EGRESS_MAX_LISTENERS)
			return refuse(err, "at most %d ports of " NAME " can be allowed",
				      EGRESS_MAX_LISTENERS);
		int fd = names_open_bound(SOCK_STREAM, INADDR_LOOPBACK, rule->port);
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
