/* The netlink client, against a socket that holds the kernel's answers ahead of time. */
#include "tests/unit/unit.h"

#include <sys/socket.h>

#include "base/cleanup.h"
#include "runtime/linux/netlink.h"

static void answer(int kernel, int type, int flags, int value)
{
	const struct {
		struct nlmsghdr header;
		int value;
	} reply = {{sizeof(reply), type, flags}, value};

	assert_int_equal(write(kernel, &reply, sizeof(reply)), sizeof(reply));
}

TEST(netlink_lists_again_after_a_change_meanwhile)
{
	auto_buffer struct buffer replies = {};
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	auto_close int client = ends[0], kernel = ends[1];
	answer(kernel, RTM_NEWADDR, NLM_F_DUMP_INTR, 1);
	answer(kernel, NLMSG_DONE, 0, 0);
	answer(kernel, RTM_NEWADDR, 0, 2);
	answer(kernel, NLMSG_DONE, 0, 0);
	assert_int_equal(netlink_list(client, RTM_GETADDR, &replies), 0);
	const struct nlmsghdr *only = netlink_next(&replies, NULL);
	assert_int_equal(*(const int *)NLMSG_DATA(only), 2);
	assert_null(netlink_next(&replies, only));

	answer(kernel, NLMSG_ERROR, 0, -EPERM);
	assert_int_equal(netlink_list(client, RTM_GETADDR, &replies), -EPERM);

	const struct nlmsghdr no_status = {sizeof(no_status), NLMSG_DONE};
	assert_int_equal(write(kernel, &no_status, sizeof(no_status)), sizeof(no_status));
	assert_int_equal(netlink_list(client, RTM_GETADDR, &replies), -EBADMSG);
}
