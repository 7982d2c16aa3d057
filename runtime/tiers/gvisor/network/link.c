/*
 * The way from gVisor's own network stack to the relay: a veth pair, with both ends in the
 * container's network namespace, which has no way out. runsc gives the guest each interface that
 * has an address, and takes that address from the host. The relay's end has none, so the host
 * answers there, for the relay's addresses alone.
 */
#include <linux/veth.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/linux/netlink.h"
#include "runtime/linux/procfs.h"
#include "runtime/tiers/gvisor/network/network.h"
#include "runtime/tiers/gvisor/network/relay_addresses.h"

#define GUEST_END "egress"
#define RELAY_END "relay"
/* 100.128.0.0/30, just past the relay's addresses. Nothing answers at the gateway's own. */
#define GATEWAY 0x64800001U
#define GUEST 0x64800002U
#define LINK_PREFIX 30

#define MAX_TABLE_BYTES (4 << 20)
/* For the relay to see that a client has gone. */
#define CLOSE_WITHIN_MS 500
#define LOOK_EVERY_US 10000

/* Of both ends, so that neither side needs ARP. */
static const uint8_t hardware_address[ETH_ALEN] = {0x02, 0, 0, 0, 0, 1};

static void describe_end(struct buffer *request, const char *name)
{
	netlink_add(request, IFLA_IFNAME, name, strlen(name) + 1);
	netlink_add(request, IFLA_ADDRESS, hardware_address, sizeof(hardware_address));
}

static int make_pair(int socket)
{
	const struct ifinfomsg end = {};
	auto_buffer struct buffer request = {};

	netlink_begin(&request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, &end, sizeof(end));
	describe_end(&request, GUEST_END);
	size_t info = netlink_begin_nested(&request, IFLA_LINKINFO);
	netlink_add(&request, IFLA_INFO_KIND, "veth", sizeof("veth"));
	size_t data = netlink_begin_nested(&request, IFLA_INFO_DATA);
	size_t peer = netlink_begin_nested(&request, VETH_INFO_PEER);
	buffer_add(&request, &end, sizeof(end));
	describe_end(&request, RELAY_END);
	netlink_end_nested(&request, peer);
	netlink_end_nested(&request, data);
	netlink_end_nested(&request, info);
	int result = netlink_call(socket, &request, NULL);
	return result == -EEXIST ? 0 : result;
}

static int bring_up(int socket, int end)
{
	const struct ifinfomsg up = {.ifi_index = end,
				     .ifi_flags = IFF_UP | IFF_NOARP,
				     .ifi_change = IFF_UP | IFF_NOARP};
	auto_buffer struct buffer request = {};

	netlink_begin(&request, RTM_SETLINK, 0, &up, sizeof(up));
	return netlink_call(socket, &request, NULL);
}

static int add_guest_address(int socket, int end)
{
	const struct ifaddrmsg address = {AF_INET, LINK_PREFIX, .ifa_index = end};
	auto_buffer struct buffer request = {};

	netlink_begin(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, &address,
		      sizeof(address));
	netlink_add_u32(&request, IFA_LOCAL, htonl(GUEST));
	return netlink_call(socket, &request, NULL);
}

static int add_gateway(int socket, int end)
{
	const struct ndmsg neighbour = {AF_INET, .ndm_ifindex = end, .ndm_state = NUD_PERMANENT};
	auto_buffer struct buffer request = {};

	netlink_begin(&request, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, &neighbour,
		      sizeof(neighbour));
	netlink_add_u32(&request, NDA_DST, htonl(GATEWAY));
	netlink_add(&request, NDA_LLADDR, hardware_address, sizeof(hardware_address));
	return netlink_call(socket, &request, NULL);
}

/* `gateway` may be 0. */
static int add_route(int socket, int end, uint32_t first, unsigned prefix, uint32_t gateway)
{
	const struct rtmsg route = {.rtm_family = AF_INET,
				    .rtm_dst_len = prefix,
				    .rtm_table = RT_TABLE_MAIN,
				    .rtm_protocol = RTPROT_STATIC,
				    .rtm_type = RTN_UNICAST};
	auto_buffer struct buffer request = {};

	netlink_begin(&request, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &route, sizeof(route));
	netlink_add_u32(&request, RTA_DST, htonl(first));
	netlink_add_u32(&request, RTA_OIF, end);
	if (gateway)
		netlink_add_u32(&request, RTA_GATEWAY, htonl(gateway));
	return netlink_call(socket, &request, NULL);
}

static int configure_pair(int socket)
{
	int guest = (int)if_nametoindex(GUEST_END), relay = (int)if_nametoindex(RELAY_END);

	return bring_up(socket, guest)
		?: bring_up(socket, relay)
		?: add_guest_address(socket, guest)
		?: add_gateway(socket, guest)
		?: add_route(socket, guest, EGRESS_FIRST_LINKED_BLOCK, EGRESS_BLOCK_PREFIX, GATEWAY)
		?: add_route(socket, relay, GUEST, 32, 0);
}

int relay_link_set_up(struct error *err)
{
	auto_close int proc = procfs_open(err);
	auto_close int socket = netlink_open();

	if (proc < 0)
		return proc;
	/* Or the relay's end would give itself an address. */
	int result = procfs_write(proc, "sys/net/ipv6/conf/default/disable_ipv6", "1");
	if (result < 0 && result != -ENOENT)
		return fail(err, result, "turn IPv6 off for the link to the relay");
	result = socket < 0 ? socket : make_pair(socket) ?: configure_pair(socket);
	return result < 0 ? fail(err, result, "link gVisor to the relay with a veth pair") : 0;
}

/* The relay's are the only sockets here. One that it has closed may have been left unread. */
static int count_connections(void)
{
	enum {
		STATE = 3
	};
	auto_arena struct arena arena = {};
	auto_buffer struct buffer table = {};
	int count = 0, result = read_file_at(AT_FDCWD, "/proc/net/tcp", MAX_TABLE_BYTES, &table);

	for (char *rest = table.bytes, *row; result >= 0 && (row = strsep(&rest, "\n"));) {
		const string_list cells = split_words(&arena, row);
		long state = cells.count > STATE ? strtol(cells.items[STATE], NULL, 16) : 0;
		count += state && state != TCP_LISTEN && state != TCP_TIME_WAIT;
	}
	return result < 0 ? result : count;
}

int relay_link_check_idle(struct error *err)
{
	const int64_t deadline = clock_now_ms() + CLOSE_WITHIN_MS;
	int count;

	while ((count = count_connections()) > 0 && clock_timeout(deadline) > 0)
		usleep(LOOK_EVERY_US);
	if (count < 0)
		return fail(err, count, "list the relay's connections");
	return count ? fail_saying(err, -EBUSY, "a TCP connection is open") : 0;
}
