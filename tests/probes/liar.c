/* In place of the guest: answers each stream with the bytes of /answer, and then says nothing. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void)
{
	static char bytes[65536];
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
		int stream, answer = open("/answer", O_RDONLY);
		memcpy(&stream, CMSG_DATA(&control.header), sizeof(stream));
		for (ssize_t size; (size = read(answer, bytes, sizeof(bytes))) > 0;)
			send(stream, bytes, size, MSG_NOSIGNAL);
	}
	return 1;
}
