#include "runtime/tiers/activity.h"

#include <sys/socket.h>
#include <unistd.h>

int activity_send(int monitor, const struct activity *activity, const char *text, size_t size)
{
	struct iovec parts[] = {{(void *)activity, sizeof(*activity)}, {(void *)text, size}};
	const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};

	return TEMP_FAILURE_RETRY(sendmsg(monitor, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}
