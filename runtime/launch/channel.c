#include "runtime/launch/channel.h"

#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

_Static_assert(sizeof(struct message) <= PIPE_BUF, "a FIFO must carry a message whole");

int channel_open(int ends[2], struct error *err)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "make a channel to the container");
	return 0;
}

int channel_send(int channel, enum message_type type, int value, const struct fd_list *fds,
		 struct error *err)
{
	const struct message message = {type, value};
	int result = send_with_fds(channel, &message, sizeof(message), fds ? fds->fds : NULL,
				   fds ? fds->count : 0);

	/* If the other side has gone, the next receive says why. */
	if (result == -EPIPE || result == -ECONNRESET)
		return 0;
	return result < 0 ? fail(err, result, "send a message of the start") : 0;
}

void channel_send_failure(int channel, const struct error *failure)
{
	const struct message message = {MESSAGE_FAILED, 0, *failure};

	send_with_fds(channel, &message, sizeof(message), NULL, 0);
}

static int check_message(int size, struct message *message, struct error *err)
{
	if (size == 0 || size == -ECONNRESET)
		return fail_saying(err, -EPIPE, "the container's process ended during its set-up");
	if (size != sizeof(*message))
		return fail(err, size < 0 ? size : -EBADMSG, "receive a message of the start");
	if (message->type != MESSAGE_FAILED)
		return 0;
	message->error.message[sizeof(message->error.message) - 1] = '\0';
	return fail_saying(err, message->error.code == -EPIPE ? -EIO : message->error.code, "%s",
			   message->error.message);
}

int channel_receive(int channel, struct message *message, struct fd_list *fds, struct error *err)
{
	int size = receive_with_fds(channel, message, sizeof(*message), fds);

	/* A close with our last message unread is reported first, ahead of what is queued. */
	if (size == -ECONNRESET)
		size = receive_with_fds(channel, message, sizeof(*message), fds);
	return check_message(size, message, err);
}

static int check_type(const struct message *message, enum message_type type, struct error *err)
{
	if (message->type != type)
		return fail_saying(err, -EBADMSG, "message %d of the start came in place of %d",
				   message->type, type);
	return 0;
}

int channel_expect(int channel, enum message_type type, struct message *message,
		   struct fd_list *fds, struct error *err)
{
	return channel_receive(channel, message, fds, err) ?: check_type(message, type, err);
}

int channel_read(int fd, struct message *message, struct error *err)
{
	return check_message(or_errno(TEMP_FAILURE_RETRY(read(fd, message, sizeof(*message)))),
			     message, err);
}

int channel_ask(int channel, enum message_type type, int value, struct error *err)
{
	struct message message = {type, value};
	int result = write_all(channel, &message, sizeof(message));

	if (result < 0)
		return fail(err, result, "send a message of the start");
	result = channel_read(channel, &message, err) ?: check_type(&message, MESSAGE_GO_ON, err);
	return result < 0 ? result : message.value > 0 ? message.value : 0;
}

void channel_write_failure(int fd, const struct error *failure)
{
	const struct message message = {MESSAGE_FAILED, 0, *failure};

	write_all(fd, &message, sizeof(message));
}
