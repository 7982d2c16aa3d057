/* linux.netDevices. The kernel drops an interface's addresses when it moves, so they are copied. */
#include <net/if.h>
#include <string.h>

#include "base/cleanup.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/netlink.h"
#include "runtime/linux/network.h"

struct move {
	int host_socket;
	int container_socket;
	int container_namespace;
};

static int index_of(const struct nlmsghdr *link)
{
	return ((const struct ifinfomsg *)NLMSG_DATA(link))->ifi_index;
}

static int find_link(int socket, const char *name)
{
	auto_buffer struct buffer request = {}, replies = {};

	netlink_begin(&request, RTM_GETLINK, 0, &(struct ifinfomsg){}, sizeof(struct ifinfomsg));
	netlink_add(&request, IFLA_IFNAME, name, strlen(name) + 1);
	int result = netlink_call(socket, &request, &replies);
	const struct nlmsghdr *link = netlink_next(&replies, NULL);
	return result < 0 ? result : link ? index_of(link) : -ENODEV;
}

/* The index may change on the way, and a name with %d is the kernel's to complete. */
static int find_moved_link(int socket, const struct buffer *before)
{
	auto_buffer struct buffer after = {};
	int result = netlink_list(socket, RTM_GETLINK, &after);

	for (const struct nlmsghdr *link = NULL;
	     result == 0 && (link = netlink_next(&after, link));) {
		const struct nlmsghdr *old = netlink_next(before, NULL);
		while (old && index_of(old) != index_of(link))
			old = netlink_next(before, old);
		if (!old)
			return index_of(link);
	}
	return result < 0 ? result : -ENODEV;
}

static int copy_address(int socket, const struct nlmsghdr *address, int index)
{
	static const int copied[] = {IFA_LOCAL, IFA_ADDRESS, IFA_BROADCAST, IFA_FLAGS};
	struct ifaddrmsg body = *(const struct ifaddrmsg *)NLMSG_DATA(address);
	auto_buffer struct buffer request = {};

	if (!(body.ifa_flags & IFA_F_PERMANENT) || body.ifa_scope != RT_SCOPE_UNIVERSE)
		return 0;
	body.ifa_index = index;
	netlink_begin(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, &body, sizeof(body));
	for_each_in_array(type, copied) {
		const struct rtattr *value = netlink_find(address, sizeof(body), *type);
		if (value)
			netlink_add(&request, *type, RTA_DATA(value), RTA_PAYLOAD(value));
	}
	return netlink_call(socket, &request, NULL);
}

static int move_device(const struct move *move, const char *host_name, const char *name)
{
	auto_buffer struct buffer addresses = {}, before = {}, request = {};
	int old_index =
		strlen(host_name) < IFNAMSIZ ? find_link(move->host_socket, host_name) : -ENODEV;

	if (old_index < 0)
		return old_index;
	if (strlen(name) >= IFNAMSIZ)
		return -ENAMETOOLONG;
	if (find_link(move->container_socket, name) > 0)
		return -EEXIST;
	const struct ifinfomsg link = {
		.ifi_index = old_index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
	netlink_begin(&request, RTM_SETLINK, 0, &link, sizeof(link));
	netlink_add(&request, IFLA_NET_NS_FD, &move->container_namespace, sizeof(int));
	netlink_add(&request, IFLA_IFNAME, name, strlen(name) + 1);
	int result = netlink_list(move->host_socket, RTM_GETADDR, &addresses)
			     ?: netlink_list(move->container_socket, RTM_GETLINK, &before)
				?: netlink_call(move->host_socket, &request, NULL);
	int index = result < 0 ? result : find_moved_link(move->container_socket, &before);
	if (index < 0)
		return index;
	for (const struct nlmsghdr *at = NULL; result == 0 && (at = netlink_next(&addresses, at));)
		if (((const struct ifaddrmsg *)NLMSG_DATA(at))->ifa_index == (unsigned)old_index)
			result = copy_address(move->container_socket, at, index);
	return result;
}

/* The kernel has completed a name with %d, so any that starts like it will do. */
static bool is_there(int socket, const char *name)
{
	auto_buffer struct buffer links = {};
	size_t length = strcspn(name, "%");

	netlink_list(socket, RTM_GETLINK, &links);
	for (const struct nlmsghdr *link = NULL; (link = netlink_next(&links, link));)
		if (strncmp(netlink_link_text(link, IFLA_IFNAME), name, length + !name[length]) ==
		    0)
			return true;
	return false;
}

int network_move_devices(const struct oci_config *config, pid_t pid, bool may_be_there,
			 struct error *err)
{
	if (config->os.net_devices.count == 0)
		return 0;
	auto_close int namespace = namespace_open(pid, NAMESPACE_NETWORK, err);
	if (namespace < 0)
		return namespace;
	auto_close int host = netlink_open();
	auto_close int container = host < 0 ? host : network_open_netlink_in(namespace);
	if (container < 0)
		return fail(err, container, "reach the network namespace for linux.netDevices");

	for_each(device, config->os.net_devices) {
		const char *name =
			text_is_empty(device->value.name) ? device->key : device->value.name;
		int result =
			move_device(&(struct move){host, container, namespace}, device->key, name);
		if (result == -ENODEV && may_be_there && is_there(container, name))
			continue;
		if (result < 0)
			return fail(err, result,
				    "move the network device %s into the container as %s",
				    device->key, name);
	}
	return 0;
}
