#include "runtime/linux/network.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/netlink.h"
#include "runtime/linux/procfs.h"

#define LOOPBACK_INDEX 1
#define OWN_NAMESPACE "/proc/thread-self/ns/net"
#define MARK "runcage: loopback only"
#define MAX_TRIES 3
#define MAX_LISTING_BYTES (1 << 20)

int network_set_up(int proc, struct network_setup setup, struct error *err)
{
	const struct ifinfomsg up = {
		.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
	auto_buffer struct buffer request = {};
	auto_close int socket = netlink_open();

	netlink_begin(&request, RTM_SETLINK, 0, &up, sizeof(up));
	if (setup.mark)
		netlink_add(&request, IFLA_IFALIAS, MARK, strlen(MARK));
	int result = socket < 0 ? socket : netlink_call(socket, &request, NULL);
	if (result < 0)
		return fail(err, result, "bring up the loopback interface");
	return setup.low_ports
		       ? procfs_set_sysctl(proc, "net.ipv4.ip_unprivileged_port_start", "0", err)
		       : 0;
}

static int add_address(int socket, int family, const uint8_t *bytes, size_t size)
{
	const struct ifaddrmsg address = {.ifa_family = family,
					  .ifa_prefixlen = 8 * size,
					  .ifa_scope = RT_SCOPE_HOST,
					  .ifa_index = LOOPBACK_INDEX};
	auto_buffer struct buffer request = {};

	netlink_begin(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, &address,
		      sizeof(address));
	netlink_add(&request, IFA_LOCAL, bytes, size);
	return netlink_call(socket, &request, NULL);
}

int network_add_second_addresses(struct error *err)
{
	static const uint8_t v4[4] = {127, 0, 0, 2}, v6[16] = {0xfe, 0x80, [15] = 1};
	auto_close int socket = netlink_open();
	int result = socket < 0 ? socket : add_address(socket, AF_INET, v4, sizeof(v4));

	if (result < 0)
		return fail(err, result, "give the loopback interface a second address");
	/* With IPv4 alone, that flag would hide ::1. This fails where IPv6 is off. */
	add_address(socket, AF_INET6, v6, sizeof(v6));
	return 0;
}

int network_own_range(uint32_t first, unsigned prefix, struct error *err)
{
	const struct rtmsg route = {.rtm_family = AF_INET,
				    .rtm_dst_len = prefix,
				    .rtm_table = RT_TABLE_LOCAL,
				    .rtm_protocol = RTPROT_STATIC,
				    .rtm_scope = RT_SCOPE_HOST,
				    .rtm_type = RTN_LOCAL};
	auto_buffer struct buffer request = {};
	auto_close int socket = netlink_open();

	netlink_begin(&request, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &route, sizeof(route));
	netlink_add_u32(&request, RTA_DST, htonl(first));
	netlink_add_u32(&request, RTA_OIF, LOOPBACK_INDEX);
	int result = socket < 0 ? socket : netlink_call(socket, &request, NULL);
	return result < 0 ? fail(err, result, "route a range to the loopback interface") : 0;
}

/* It takes memory, and so may fail. Going on in the wrong namespace is worse than any error. */
static void return_to(int namespace)
{
	for (int tries = 1; setns(namespace, CLONE_NEWNET) < 0; tries++)
		if (tries == MAX_TRIES)
			abort();
}

int network_make_namespace(struct network_setup setup, struct error *err)
{
	auto_close int proc = procfs_open(err);
	auto_close int home = open_at(AT_FDCWD, OWN_NAMESPACE, O_RDONLY);

	if (proc < 0)
		return proc;
	if (home < 0 || setns(home, CLONE_NEWNET) < 0 || unshare(CLONE_NEWNET) < 0)
		return fail(err, -errno, "make a network namespace");
	int made = network_set_up(proc, setup, err)
			   ?: namespace_open(gettid(), NAMESPACE_NETWORK, err);
	return_to(home);
	return made;
}

int network_open_netlink_in(int namespace)
{
	auto_close int home = open_at(AT_FDCWD, OWN_NAMESPACE, O_RDONLY);

	if (home < 0 || setns(home, CLONE_NEWNET) < 0 || setns(namespace, CLONE_NEWNET) < 0)
		return or_errno(-1);
	int socket = netlink_open();
	return_to(home);
	return socket;
}

bool network_is_marked(void)
{
	const struct ifinfomsg loopback = {.ifi_index = LOOPBACK_INDEX};
	auto_buffer struct buffer request = {}, replies = {};
	auto_close int socket = netlink_open();

	netlink_begin(&request, RTM_GETLINK, 0, &loopback, sizeof(loopback));
	if (socket < 0 || netlink_call(socket, &request, &replies) < 0)
		return false;
	const struct nlmsghdr *link = netlink_next(&replies, NULL);
	return link && text_is(netlink_link_text(link, IFLA_IFALIAS), MARK);
}

/* Where a tunnel's module is loaded, every namespace gets one of these, and cannot lose it. */
static bool is_fallback_tunnel(const char *name)
{
	static const char *const names[] = {"tunl0",   "sit0",	   "gre0",    "gretap0", "erspan0",
					    "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"};

	return string_list_has(&(string_list){(const char **)names, COUNT_OF(names)}, name);
}

/* By /proc/PID/net/dev, which takes no privilege to read. */
int network_has_added_interface(pid_t pid)
{
	auto_buffer struct buffer listing = {};
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/net/dev", pid);
	int result = read_file_at(AT_FDCWD, path, MAX_LISTING_BYTES, &listing);
	if (result < 0)
		return result;
	for (char *rest = listing.bytes, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, ":");
		name += strspn(name, " ");
		if (line && !text_is(name, "lo") && !is_fallback_tunnel(name))
			return 1;
	}
	return 0;
}

static int delete_added_interfaces(void)
{
	auto_buffer struct buffer links = {};
	auto_close int socket = netlink_open();
	int result = socket < 0 ? socket : netlink_list(socket, RTM_GETLINK, &links);

	for (const struct nlmsghdr *link = NULL;
	     result == 0 && (link = netlink_next(&links, link));) {
		const struct ifinfomsg *info = NLMSG_DATA(link);
		const struct ifinfomsg doomed = {.ifi_index = info->ifi_index};
		auto_buffer struct buffer deletion = {};

		if (info->ifi_index == LOOPBACK_INDEX)
			continue;
		netlink_begin(&deletion, RTM_DELLINK, 0, &doomed, sizeof(doomed));
		result = netlink_call(socket, &deletion, NULL);
		/* One end of a veth pair goes with the other. */
		if (result == -ENODEV || is_fallback_tunnel(netlink_link_text(link, IFLA_IFNAME)))
			result = 0;
	}
	return result;
}

/* In a child, since an ordinary user cannot come back from the container's user namespace. */
static int delete_from_inside(int pidfd)
{
	auto_close int child = -1;
	pid_t pid = process_clone(0, -1, &child);

	if (pid == 0) {
		if (setns(pidfd, CLONE_NEWNET) < 0 &&
		    setns(pidfd, CLONE_NEWUSER | CLONE_NEWNET) < 0)
			_exit(errno);
		_exit(network_is_marked() ? -delete_added_interfaces() : EPERM);
	}
	int status = pid < 0 ? pid : process_reap(child);
	return status > 0 ? -status : status;
}

int network_keep_loopback_only(pid_t pid, int pidfd, struct error *err)
{
	int result = network_has_added_interface(pid);

	if (result > 0)
		result = delete_from_inside(pidfd) ?: network_has_added_interface(pid);
	if (result != 0)
		return fail(err, result < 0 ? result : -EBUSY,
			    "remove the network interfaces that the profile does not allow");
	return 0;
}
