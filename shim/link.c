#include "shim/link.h"

#include <sys/socket.h>

/* A peer that leaves this much unread is not listened to until it catches up. */
#define MAX_UNSENT (256 << 10)

void link_break(struct link *link)
{
	shutdown(link->socket.fd, SHUT_RDWR);
	buffer_release(&link->unsent);
	watch_for(&link->socket, POLLIN);
}

static void flush(struct link *link)
{
	struct buffer *unsent = &link->unsent;

	if (unsent->size > 0) {
		ssize_t sent = send(link->socket.fd, unsent->bytes, unsent->size, MSG_NOSIGNAL);
		if (sent >= 0)
			buffer_consume(unsent, sent);
		else if (errno != EAGAIN)
			link_break(link);
	}
	if (unsent->size == 0)
		buffer_release(unsent);
	watch_for(&link->socket,
		  (unsent->size < MAX_UNSENT ? POLLIN : 0) | (unsent->size > 0 ? POLLOUT : 0));
}

static void serve(void *context)
{
	struct link *link = context;
	struct ttrpc_frame frame;
	char bytes[8192];

	flush(link);
	if (link->unsent.size >= MAX_UNSENT)
		return;
	ssize_t size = recv(link->socket.fd, bytes, sizeof(bytes), 0);
	if (size > 0) {
		buffer_add(&link->reader.bytes, bytes, size);
		while (ttrpc_reader_next(&link->reader, &frame))
			link->received(link->context, &frame);
	} else if (size == 0 || errno != EAGAIN) {
		watch_close(&link->socket);
		buffer_release(&link->reader.bytes);
		buffer_release(&link->unsent);
		link->closed(link->context);
	}
}

void link_open(struct link *link, int socket)
{
	link->socket = (struct watch){socket, serve, link};
	link->reader = (struct ttrpc_reader){};
	watch_for(&link->socket, POLLIN);
}

void link_send(struct link *link, uint32_t stream, enum ttrpc_type type,
	       ProtobufCBinaryData payload)
{
	const struct ttrpc_frame frame = {stream, type, .payload = payload.data,
					  .size = payload.len};

	ttrpc_write(&link->unsent, &frame);
	flush(link);
}
