/* runcage-egress, which only a monitor runs: splits into the dialer and the relay. */
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/text.h"
#include "runtime/linux/netlink.h"
#include "runtime/linux/network.h"
#include "runtime/monitor/egress/egress.h"

static int monitor = EGRESS_FD_DIALER_REPORTS;

void report_send(const struct egress_report *report)
{
	/* It fails only when the monitor is gone, and then the container is being killed. */
	send_with_fds(monitor, report, sizeof(*report), NULL, 0);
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

static int be_relay(const struct egress_rules *rules, const string_list *looked_up, int dialer,
		    struct error *err)
{
	monitor = EGRESS_FD_RELAY_REPORTS;
	const int kept[] = {monitor, dialer};
	int result = enter_network(EGRESS_FD_INNER_NETWORK);

	prctl(PR_SET_NAME, "runcage-relay");
	if (result == 0)
		result = process_close_others(3, kept, COUNT_OF(kept));
	if (result < 0)
		return fail(err, result, "enter the container's network");
	if (network_add_second_addresses(err) < 0 || egress_confine(ROLE_RELAY, err) < 0)
		return err->code;
	return relay_run(rules, looked_up, dialer, err);
}

static int be_dialer(const struct egress_rules *rules, int relay, struct error *err)
{
	int routes[2] = {netlink_open()};
	int result = routes[0] < 0 ? routes[0] : enter_network(EGRESS_FD_OUTER_NETWORK);

	prctl(PR_SET_NAME, "runcage-dialer");
	if (result == 0)
		result = routes[1] = netlink_open();
	if (result < 0)
		return fail(err, result, "enter the network to dial from");
	if (resolver_open(err) < 0)
		return err->code;
	close_range(EGRESS_FD_RELAY_REPORTS, EGRESS_FD_END - 1, 0);
	if (egress_confine(ROLE_DIALER, err) < 0)
		return err->code;
	dialer_run(rules, relay, routes);
	return 0;
}

static int run(char **arguments, struct error *err)
{
	auto_arena struct arena arena = {};
	string_list hosts = {}, ranges = {}, looked_up = {}, *list = &hosts;
	struct egress_rules rules;
	int ends[2];

	for (; *arguments; arguments++)
		if (text_is(*arguments, EGRESS_RANGES_FOLLOW))
			list = &ranges;
		else if (text_is(*arguments, EGRESS_NAMES_FOLLOW))
			list = &looked_up;
		else
			*array_push(&arena, list) = *arguments;
	if (egress_rules_parse(&arena, &hosts, &ranges, &rules, err) < 0)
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
		return be_relay(&rules, &looked_up, ends[0], err);
	close_fd(&pidfd);
	close(ends[0]);
	return be_dialer(&rules, ends[1], err);
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc < 2 || ioctl(EGRESS_FD_INNER_NETWORK, NS_GET_NSTYPE) != CLONE_NEWNET) {
		fputs("runcage-egress is a part of runcage, and is not run by hand\n", stderr);
		return 2;
	}
	int result = run(argv + 1, &err);
	if (result < 0)
		report_connection(REPORT_FAILED, "", 0, NULL, err.message);
	/* The filter leaves nothing for exit handlers to work with. */
	_exit(result < 0);
}
