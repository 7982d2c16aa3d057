/*
 * In place of the guest: answers each request with the bytes of /answers/KIND, or else of /answer,
 * and then says nothing.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static char bytes[65536];

static int open_answer(int stream)
{
	struct {
		uint16_t version;
		uint8_t type, channel;
		uint32_t size;
		uint16_t kind, rest[11];
	} frame = {};
	char path[32];

	while (recv(stream, &frame, sizeof(frame), MSG_WAITALL) == sizeof(frame) && frame.size)
		recv(stream, bytes, frame.size, MSG_WAITALL);
	snprintf(path, sizeof(path), "/answers/%d", frame.kind);
	return open(access(path, F_OK) == 0 ? path : "/answer", O_RDONLY);
}

int main(void)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} control;
	struct iovec part = {bytes, 1};
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control)};

	while (recvmsg(3, &message, 0) == 1) {
		int stream;
		memcpy(&stream, CMSG_DATA(&control.header), sizeof(stream));
		int answer = open_answer(stream);
		for (ssize_t size; (size = read(answer, bytes, sizeof(bytes))) > 0;)
			send(stream, bytes, size, MSG_NOSIGNAL);
	}
	return 1;
}
