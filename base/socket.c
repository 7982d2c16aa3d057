#include "base/socket.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

union fd_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_SENT_FDS * sizeof(int))];
};

void fd_list_close(struct fd_list *list)
{
	while (list->count > 0)
		close_fd(&list->fds[--list->count]);
}

/* A path that is too long is named through a descriptor of its folder, left in `*dir`. */
static int fill_address(const char *path, struct sockaddr_un *address, int *dir)
{
	const int room = sizeof(address->sun_path);
	const char *name = path_last(path);

	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	if (snprintf(address->sun_path, room, "%s", path) < room)
		return 0;
	auto_free char *folder = strndup(path, name - path);
	*dir = folder ? open_at(AT_FDCWD, folder, O_PATH | O_DIRECTORY) : -ENOMEM;
	if (*dir < 0)
		return *dir;
	int length = snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", *dir, name);
	return length < room ? 0 : -ENAMETOOLONG;
}

static int unix_socket(const char *path, int type, bool listening)
{
	struct sockaddr_un address;
	auto_close int dir = -1;
	int result = fill_address(path, &address, &dir);
	if (result < 0)
		return result;

	auto_close int fd = or_errno(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
	if (fd < 0)
		return fd;
	if (!listening)
		result = connect(fd, (struct sockaddr *)&address, sizeof(address));
	else if ((result = bind(fd, (struct sockaddr *)&address, sizeof(address))) == 0)
		result = (type & ~SOCK_NONBLOCK) == SOCK_DGRAM ? 0 : listen(fd, SOMAXCONN);
	return result < 0 ? or_errno(result) : take_fd(&fd);
}

int unix_connect(const char *path, int type)
{
	return unix_socket(path, type, false);
}

int unix_listen(const char *path, int type)
{
	return unix_socket(path, type, true);
}

static int send_flagged(int socket, const void *bytes, size_t size, const int *fds, size_t count,
			int flags)
{
	union fd_control control = {};
	struct iovec part = {.iov_base = (void *)bytes, .iov_len = size};
	struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

	if (count > MAX_SENT_FDS)
		return -E2BIG;
	if (count > 0) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
		control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
	}
	do {
		ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL | flags));
		if (sent < 0)
			return or_errno(sent);
		part.iov_base = (char *)part.iov_base + sent;
		part.iov_len -= sent;
		message.msg_control = NULL;
		message.msg_controllen = 0;
	} while (part.iov_len > 0);
	return 0;
}

int send_with_fds(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
	return send_flagged(socket, bytes, size, fds, count, 0);
}

int send_fd_at_once(int socket, int fd)
{
	return send_flagged(socket, "", 1, &fd, 1, MSG_DONTWAIT);
}

int receive_with_fds(int socket, void *bytes, size_t size, struct fd_list *received)
{
	union fd_control control = {};
	struct iovec part = {.iov_base = bytes, .iov_len = size};
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control)};
	int count = or_errno(TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)));

	received->count = 0;
	if (count < 0)
		return count;
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header)) {
		if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
			continue;
		received->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(received->fds, CMSG_DATA(header), received->count * sizeof(int));
	}
	if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) {
		fd_list_close(received);
		return -EMSGSIZE;
	}
	return count;
}
