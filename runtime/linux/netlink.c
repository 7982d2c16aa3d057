#include "runtime/linux/netlink.h"

#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"

#define LARGEST_DATAGRAM 32768
#define LISTING_TRIES 16

int netlink_open(void)
{
	return or_errno(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
}

static void add_padded(struct buffer *buffer, const void *bytes, size_t size)
{
	buffer_add(buffer, bytes, size);
	buffer_add(buffer, "\0\0\0", NLMSG_ALIGN(size) - size);
}

void netlink_begin(struct buffer *request, int type, int flags, const void *body, size_t size)
{
	struct nlmsghdr header = {.nlmsg_type = type,
				  .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags};

	add_padded(request, &header, sizeof(header));
	add_padded(request, body, size);
}

void netlink_add(struct buffer *request, int type, const void *value, size_t size)
{
	struct rtattr header = {.rta_len = RTA_LENGTH(size), .rta_type = type};

	add_padded(request, &header, sizeof(header));
	add_padded(request, value, size);
}

void netlink_add_u32(struct buffer *request, int type, uint32_t value)
{
	netlink_add(request, type, &value, sizeof(value));
}

size_t netlink_begin_nested(struct buffer *request, int type)
{
	size_t start = request->size;

	netlink_add(request, type, "", 0);
	return start;
}

void netlink_end_nested(struct buffer *request, size_t start)
{
	((struct rtattr *)(request->bytes + start))->rta_len = request->size - start;
}

const struct nlmsghdr *netlink_next(const struct buffer *replies, const struct nlmsghdr *message)
{
	size_t at = message ? (size_t)((const char *)message - replies->bytes) +
				      NLMSG_ALIGN(message->nlmsg_len)
			    : 0;

	if (at + sizeof(*message) > replies->size)
		return NULL;
	message = (const void *)(replies->bytes + at);
	return NLMSG_OK(message, replies->size - at) ? message : NULL;
}

/* Both kinds of end start with a status. */
static int status_of(const struct nlmsghdr *end)
{
	return end->nlmsg_len < NLMSG_LENGTH(sizeof(int)) ? -EBADMSG
							  : *(const int *)NLMSG_DATA(end);
}

int netlink_call(int socket, struct buffer *request, struct buffer *replies)
{
	((struct nlmsghdr *)request->bytes)->nlmsg_len = request->size;
	int result = send_with_fds(socket, request->bytes, request->size, NULL, 0);
	bool inconsistent = false;

	while (result >= 0) {
		auto_buffer struct buffer datagram = {};
		char *room = buffer_reserve(&datagram, LARGEST_DATAGRAM);

		result = or_errno(
			TEMP_FAILURE_RETRY(recv(socket, room, LARGEST_DATAGRAM, MSG_TRUNC)));
		if (result <= 0 || result > LARGEST_DATAGRAM)
			return result < 0 ? result : -EMSGSIZE;
		buffer_commit(&datagram, result);
		for (const struct nlmsghdr *reply = NULL;
		     (reply = netlink_next(&datagram, reply));) {
			inconsistent |= (reply->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
			if (reply->nlmsg_type == NLMSG_ERROR || reply->nlmsg_type == NLMSG_DONE)
				return inconsistent ? -EAGAIN : status_of(reply);
			if (replies)
				add_padded(replies, reply, reply->nlmsg_len);
		}
	}
	return result;
}

int netlink_list(int socket, int type, struct buffer *replies)
{
	auto_buffer struct buffer request = {};
	size_t size = type == RTM_GETLINK ? sizeof(struct ifinfomsg) : sizeof(struct ifaddrmsg);
	int result = -EAGAIN;

	netlink_begin(&request, type, NLM_F_DUMP, &(struct ifinfomsg){}, size);
	/* A listing may lack an entry if anything changed meanwhile, as with many pods. */
	for (int i = 0; i < LISTING_TRIES && result == -EAGAIN; i++) {
		buffer_release(replies);
		result = netlink_call(socket, &request, replies);
	}
	return result;
}

const struct rtattr *netlink_find(const struct nlmsghdr *message, size_t body_size, int type)
{
	int left = (int)message->nlmsg_len - (int)NLMSG_SPACE(body_size);
	const struct rtattr *at = (const void *)((const char *)message + NLMSG_SPACE(body_size));

	for (; RTA_OK(at, left); at = RTA_NEXT(at, left))
		if (at->rta_type == type)
			return at;
	return NULL;
}

const char *netlink_link_text(const struct nlmsghdr *link, int type)
{
	const struct rtattr *found = netlink_find(link, sizeof(struct ifinfomsg), type);

	return found && memchr(RTA_DATA(found), '\0', RTA_PAYLOAD(found)) ? RTA_DATA(found) : "";
}
