/* Only a monitor runs runcage-egress, which splits into the dialer and the relay. */
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/text.h"
#include "runtime/linux/netlink.h"
#include "runtime/linux/network.h"
#include "runtime/monitor/egress/connection.h"
#include "runtime/monitor/egress/egress.h"

struct orders {
	struct egress_rules rules;
	string_list looked_up;
	string_map injected;
	bool is_linked;
	const struct interceptor *interceptor;
};

static int monitor = EGRESS_FD_DIALER_REPORTS;

void report_send(const struct egress_report *report)
{
	struct egress_report stamped = *report;

	stamped.sent_at = clock_now_us();
	/* It fails only when the monitor is gone, and then the container is being killed. */
	send_with_fds(monitor, &stamped, sizeof(stamped), NULL, 0);
}

void report_connection(enum report_kind kind, const char *host, uint16_t port, const char *remote,
		       const char *reason)
{
	struct egress_report report = {.kind = kind, .port = port};

	snprintf(report.host, sizeof(report.host), "%s", host);
	snprintf(report.remote, sizeof(report.remote), "%s", remote ?: "");
	snprintf(report.reason, sizeof(report.reason), "%s", reason ?: "");
	report_send(&report);
}

static int enter_network(int network)
{
	if (is_open_on(network, "/proc/self/ns/net") || setns(network, CLONE_NEWNET) == 0)
		return 0;

	/* An ordinary user gets there through the user namespace that owns it. */
	auto_close int owner = errno == EPERM ? ioctl(network, NS_GET_USERNS) : -1;
	if (owner < 0 || setns(owner, CLONE_NEWUSER) < 0 || setns(network, CLONE_NEWNET) < 0)
		return -errno;
	return 0;
}

static int be_relay(const struct orders *orders, int dialer, struct error *err)
{
	monitor = EGRESS_FD_RELAY_REPORTS;
	const struct interceptor *interceptor = orders->interceptor;
	const int kept[] = {monitor, dialer, EGRESS_FD_IDENTITY, EGRESS_FD_TRUST};

	prctl(PR_SET_NAME, "runcage-relay");
	if (interceptor && interceptor->load(&orders->injected, err) < 0)
		return err->code;
	int result = enter_network(EGRESS_FD_INNER_NETWORK)
			     ?: process_close_others(3, kept, interceptor ? 4 : 2);
	if (result < 0)
		return fail(err, result, "enter the container's network");
	if (network_add_second_addresses(err) < 0 ||
	    (orders->is_linked &&
	     network_own_range(EGRESS_FIRST_LINKED_BLOCK, EGRESS_BLOCKS_PREFIX, err) < 0) ||
	    egress_confine(interceptor ? ROLE_RELAY_WITH_TLS : ROLE_RELAY, err) < 0 ||
	    (interceptor && interceptor->prepare(err) < 0))
		return err->code;
	return relay_run(&orders->rules, &orders->looked_up, orders->is_linked, dialer, interceptor,
			 err);
}

static int be_dialer(const struct orders *orders, int relay, struct error *err)
{
	size_t end = orders->interceptor ? EGRESS_FD_FIRST_HEADERS + orders->injected.count
					 : EGRESS_FD_END;
	int routes[2] = {netlink_open()};
	int result = routes[0] < 0 ? routes[0] : enter_network(EGRESS_FD_OUTER_NETWORK);

	prctl(PR_SET_NAME, "runcage-dialer");
	if (result == 0)
		result = routes[1] = netlink_open();
	if (result < 0)
		return fail(err, result, "enter the network to dial from");
	if (resolver_open(err) < 0)
		return err->code;
	close_range(EGRESS_FD_RELAY_REPORTS, end - 1, 0);
	if (egress_confine(ROLE_DIALER, err) < 0)
		return err->code;
	dialer_run(&orders->rules, relay, routes);
	return 0;
}

static int read_orders(struct arena *arena, char **arguments, struct orders *orders,
		       struct error *err)
{
	string_list hosts = {}, ranges = {}, *list = &hosts;

	for (; *arguments && !text_is(*arguments, EGRESS_INJECTED_FOLLOW); arguments++)
		if (text_is(*arguments, EGRESS_LINKED))
			orders->is_linked = true;
		else if (text_is(*arguments, EGRESS_RANGES_FOLLOW))
			list = &ranges;
		else if (text_is(*arguments, EGRESS_NAMES_FOLLOW))
			list = &orders->looked_up;
		else
			*array_push(arena, list) = *arguments;
	while (*arguments && *++arguments) {
		char *file = arena_string(arena, *arguments), *host = strsep(&file, "=");
		*array_push(arena, &orders->injected) = (struct string_pair){host, file};
	}
	return egress_rules_parse(arena, &hosts, &ranges, &orders->rules, err);
}

static int run(char **arguments, const struct interceptor *interceptor, struct error *err)
{
	auto_arena struct arena arena = {};
	struct orders orders = {.interceptor = interceptor};
	int ends[2];

	if (read_orders(&arena, arguments, &orders, err) < 0)
		return err->code;
	signal(SIGPIPE, SIG_IGN);
	process_raise_file_limit();
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		return fail(err, -errno, "connect the relay and the dialer");

	/* As a sibling, so that the monitor reaps both. */
	auto_close int pidfd = -1;
	pid_t relay = process_clone(CLONE_PARENT, -1, &pidfd);
	if (relay < 0)
		return fail(err, relay, "start the relay");
	if (relay == 0)
		return be_relay(&orders, ends[0], err);
	close_fd(&pidfd);
	close(ends[0]);
	return be_dialer(&orders, ends[1], err);
}

int egress_main(char **arguments, const struct interceptor *interceptor)
{
	struct error err;

	if (!arguments[0] || !arguments[1] ||
	    ioctl(EGRESS_FD_INNER_NETWORK, NS_GET_NSTYPE) != CLONE_NEWNET) {
		fputs("runcage-egress is a part of runcage, and is not run by hand\n", stderr);
		return 2;
	}
	int result = run(arguments + 1, interceptor, &err);
	if (result < 0)
		report_connection(REPORT_FAILED, "", 0, NULL, err.message);
	/* The filter leaves nothing for exit handlers to work with. */
	_exit(result < 0);
}
