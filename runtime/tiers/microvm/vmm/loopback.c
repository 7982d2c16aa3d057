/* The guest has no network device. It listens where the relay does, and sends here what arrives. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

/* Beyond what the relay serves at a time. */
#define MAX_LISTENERS 1024
#define MAX_CONNECTIONS 512
#define MAX_DATAGRAM 4096

/* Each has the socket of one question, until its turn comes again. */
static struct watch questions[MAX_DATAGRAMS];
static struct buffer announced;
static int connections;

static bool is_loopback(struct endpoint endpoint)
{
	return ntohl(endpoint.address) >> 24 == IN_LOOPBACKNET;
}

/* A line is "0: 3500407F:0035 00000000:0000 0A". TCP's listeners come before its connections. */
static void list_listeners(bool is_udp, struct buffer *list)
{
	FILE *table = fopen(is_udp ? "/proc/self/net/udp" : "/proc/self/net/tcp", "re");
	char line[256];

	while (table && fgets(line, sizeof(line), table) &&
	       list->size < MAX_LISTENERS * sizeof(struct endpoint)) {
		char *rest = strchr(line, ':');
		if (!rest)
			continue;
		struct endpoint endpoint = {strtoul(rest + 1, &rest, 16), .is_udp = is_udp};
		endpoint.port = htons(strtoul(rest + 1, &rest, 16));
		bool listens = text_after(rest, is_udp ? " 00000000:0000 07" : " 00000000:0000 0A");
		if (listens && is_loopback(endpoint))
			buffer_add(list, &endpoint, sizeof(endpoint));
		if (!listens && !is_udp)
			break;
	}
	if (table)
		fclose(table);
}

void loopback_announce(bool even_unchanged)
{
	struct buffer list = {};

	if (!settings.has_egress)
		return;
	list_listeners(true, &list);
	list_listeners(false, &list);
	if (even_unchanged || list.size != announced.size ||
	    memcmp(buffer_text(&list), buffer_text(&announced), list.size) != 0)
		serial_send((struct note){NOTE_LISTENERS, .size = list.size}, list.bytes);
	buffer_release(&announced);
	announced = list;
}

static int reach(struct endpoint endpoint, int type)
{
	const struct sockaddr_in address = {AF_INET, endpoint.port, {endpoint.address}};
	int fd = settings.has_egress && is_loopback(endpoint)
			 ? socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)
			 : -1;

	if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 &&
	    errno != EINPROGRESS)
		close_fd(&fd);
	return fd;
}

static void count_down(void *unused)
{
	(void)unused;
	connections--;
}

void loopback_connect(uint32_t channel, struct endpoint endpoint)
{
	int fd = connections < MAX_CONNECTIONS ? reach(endpoint, SOCK_STREAM) : -1;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	struct channel_ends ends = serial_socket_ends(fd);
	ends.closed = count_down;
	connections++;
	serial_accept(channel, ends);
}

static void pass_answer(void *context)
{
	struct watch *question = context;
	char answer[MAX_DATAGRAM];
	ssize_t size = recv(question->fd, answer, sizeof(answer), 0);

	watch_close(question);
	if (size < 0)
		return;
	/* The relay has begun to listen at the address that it answers with. */
	loopback_announce(false);
	serial_send((struct note){NOTE_DATAGRAM, question - questions, .size = size}, answer);
}

bool loopback_take_datagram(const struct note *note, const char *bytes)
{
	struct endpoint endpoint;

	if (note->subject >= MAX_DATAGRAMS || note->size < sizeof(endpoint))
		return false;
	struct watch *question = &questions[note->subject];
	memcpy(&endpoint, bytes, sizeof(endpoint));
	if (question->ready)
		watch_close(question);
	*question = (struct watch){reach(endpoint, SOCK_DGRAM), pass_answer, question};
	send(question->fd, bytes + sizeof(endpoint), note->size - sizeof(endpoint), 0);
	watch_for(question, POLLIN);
	return true;
}
