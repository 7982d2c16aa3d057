#include "cli/relay.h"

#include <errno.h>
#include <unistd.h>

/* More than any pipe holds, so that a background process that writes on cannot keep us. */
#define MAX_DRAINED_BYTES (4 << 20)

struct pollfd relay_interest(const struct relay *relay)
{
	if (relay->from >= 0 && relay->start < relay->end)
		return (struct pollfd){relay->to, POLLOUT};
	return (struct pollfd){relay->from, POLLIN};
}

bool relay_step(struct relay *relay)
{
	bool writing = relay->start < relay->end;
	ssize_t count =
		writing ? write(relay->to, relay->chunk + relay->start, relay->end - relay->start)
			: read(relay->from, relay->chunk, RELAY_CHUNK);

	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return true;
	if (count <= 0) {
		relay->write_error = writing && count < 0 ? errno : 0;
		relay->from = -1;
		return false;
	}
	relay->start = writing ? relay->start + count : 0;
	relay->end = writing ? relay->end : (size_t)count;
	return true;
}

void relay_drain(struct relay *relay)
{
	for (size_t drained = 0; relay->from >= 0 && drained < MAX_DRAINED_BYTES;
	     drained += relay->end) {
		while (relay->from >= 0 && relay->start < relay->end) {
			struct pollfd writable = relay_interest(relay);
			poll(&writable, 1, -1);
			relay_step(relay);
		}
		if (relay->from >= 0 && relay_step(relay) && relay->start == relay->end)
			return;
	}
}
