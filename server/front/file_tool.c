#include "server/front/file_tool.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"

/* It may be syncing a large file. */
#define PATIENCE_SECONDS 300
#define MAX_ERRNO 4095

int file_fail(int code, const char *path, struct error *err)
{
	if (code == -ENXIO)
		return refuse(err, "%.512s is not a regular file", path);
	if (code == -EOPNOTSUPP)
		return fail_saying(err, code, "%.512s: this file system keeps no metadata", path);
	(void)fail(err, code < -MAX_ERRNO ? -EIO : code, "%.512s", path);
	/* The workload may have written it, and is not to speak for the server. */
	if (code == NOT_AUTHENTICATED || code == NO_SUCH_SANDBOX || code == SERVER_IS_FULL)
		err->code = -EIO;
	if (code == -EFBIG || code == -EDQUOT)
		err->code = -ENOSPC;
	return err->code;
}

int file_tool_receive(int tool, struct packet *answer, const char *path, struct error *err)
{
	int result = packet_receive(tool, FILE_PACKET_MAX_BYTES,
				    clock_now_ms() + PATIENCE_SECONDS * 1000LL, answer, NULL);

	if (result < 0)
		return fail_saying(
			err, result == -EPIPE ? -ECONNABORTED : -EIO,
			"%.512s: the sandbox did not finish; it may have been paused or killed",
			path);
	return answer->kind < 0 ? file_fail(answer->kind, path, err) : 0;
}

int file_tool_open(struct link *link, const char *user, struct error *err)
{
	const struct timeval patience = {PATIENCE_SECONDS};
	auto_packet struct packet order = {ORDER_OPEN_FILES}, greeting = {};

	packet_add_text(&order, FIELD_USER, user);
	auto_close int tool = link_ask_for_fd(link, &order, err);
	if (tool < 0)
		return tool;
	setsockopt(tool, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(tool, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (file_tool_receive(tool, &greeting, "start the file tool", err) == 0)
		return take_fd(&tool);
	if (user && (greeting.kind == -ENOKEY || greeting.kind == -EPERM))
		return refuse(err, "the sandbox has no user \"%.64s\"", user);
	return err->code;
}

/* It ends after a failure, and has said why. */
static int check_sent(int tool, int result, const char *path, struct error *err)
{
	auto_packet struct packet answer = {};

	if (result == -EAGAIN)
		return fail_saying(err, -ETIMEDOUT, "%.512s: the sandbox takes no more", path);
	return result >= 0 ? 0 : file_tool_receive(tool, &answer, path, err) ?: file_fail(-EIO, path, err);
}

int file_tool_send(int tool, struct packet *request, const char *path, struct error *err)
{
	int result = packet_send(tool, request, NULL);

	packet_release(request);
	return check_sent(tool, result, path, err);
}

int file_tool_ask(int tool, enum file_packet kind, const char *path, struct packet *answer,
		  struct error *err)
{
	struct packet request = {kind};

	packet_add_text(&request, FILE_PATH, path);
	return file_tool_send(tool, &request, path, err)
		       ?: file_tool_receive(tool, answer, path, err);
}

int file_tool_send_data(int tool, const char *bytes, size_t size, const char *path,
			struct error *err)
{
	struct packet_head head = {FILE_DATA, size};
	struct iovec parts[] = {{&head, sizeof(head)}, {(void *)bytes, size}};
	int sent = or_errno(
		sendmsg(tool, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL));

	/* A part is sent only if the rest cannot be. */
	return check_sent(tool, sent >= 0 && (size_t)sent < sizeof(head) + size ? -EPIPE : sent,
			  path, err);
}

ssize_t file_tool_read(int tool, char *bytes, size_t size)
{
	return or_errno(recv(tool, bytes, size, 0)) ?: -EPIPE;
}
