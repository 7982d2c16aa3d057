/* Which addresses an allowed name may lead to. */
#include "runtime/linux/netlink.h"
#include "runtime/monitor/egress/egress.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

static const struct ip_range unicast_v6 = {{AF_INET6, {0x20}}, 3};

/* Mapped, NAT64, unique local and link-local IPv6 addresses all lie outside the range above. */
static const struct ip_range special[] = {
	{{AF_INET, {0}}, 8},			    /* this network */
	{{AF_INET, {10}}, 8},			    /* private */
	{{AF_INET, {100, 64}}, 10},		    /* shared */
	{{AF_INET, {127}}, 8},			    /* loopback */
	{{AF_INET, {168, 63, 129, 16}}, 32},	    /* Azure's host services, public in name only */
	{{AF_INET, {169, 254}}, 16},		    /* link-local */
	{{AF_INET, {172, 16}}, 12},		    /* private */
	{{AF_INET, {192, 0, 0}}, 24},		    /* protocol assignments */
	{{AF_INET, {192, 0, 2}}, 24},		    /* documentation */
	{{AF_INET, {192, 88, 99}}, 24},		    /* 6to4 relays */
	{{AF_INET, {192, 168}}, 16},		    /* private */
	{{AF_INET, {198, 18}}, 15},		    /* benchmarks */
	{{AF_INET, {198, 51, 100}}, 24},	    /* documentation */
	{{AF_INET, {203, 0, 113}}, 24},		    /* documentation */
	{{AF_INET, {224}}, 3},			    /* multicast, reserved and broadcast */
	{{AF_INET6, {0x20, 0x01}}, 23},		    /* protocol assignments, with Teredo */
	{{AF_INET6, {0x20, 0x01, 0x0d, 0xb8}}, 32}, /* documentation */
	{{AF_INET6, {0x20, 0x02}}, 16},		    /* 6to4 */
	{{AF_INET6, {0x3f, 0xff}}, 20},		    /* documentation */
};

bool address_is_global(const struct ip_address *address)
{
	for_each_in_array(range, special)
		if (ip_range_has(range, address))
			return false;
	return address->family == AF_INET || ip_range_has(&unicast_v6, address);
}

bool address_is_allowed_private(const struct egress_rules *rules, const struct ip_address *address)
{
	for_each(range, rules->private_ranges)
		if (ip_range_has(range, address))
			return true;
	return false;
}

bool address_is_own(int routes, const struct ip_address *address)
{
	size_t size = ip_address_size(address);
	const struct rtmsg wanted = {.rtm_family = address->family, .rtm_dst_len = 8 * size};
	auto_buffer struct buffer request = {}, replies = {};

	netlink_begin(&request, RTM_GETROUTE, 0, &wanted, sizeof(wanted));
	netlink_add(&request, RTA_DST, address->bytes, size);
	int result = netlink_call(routes, &request, &replies);
	const struct nlmsghdr *route = netlink_next(&replies, NULL);
	if (result < 0 || !route)
		return result != -ENETUNREACH && result != -EHOSTUNREACH;
	return ((const struct rtmsg *)NLMSG_DATA(route))->rtm_type != RTN_UNICAST;
}
