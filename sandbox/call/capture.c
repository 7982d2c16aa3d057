#include "sandbox/call/capture.h"

#include <inttypes.h>
#include <sys/param.h>

#define MARK_ROOM 48

static bool is_truncated(const struct capture *capture)
{
	return capture->limit && capture->total > capture->limit;
}

static uint64_t tail_room(const struct capture *capture)
{
	return capture->limit / 2;
}

void capture_add(struct capture *capture, const char *bytes, size_t size)
{
	uint64_t room = tail_room(capture);
	uint64_t head = capture->limit ? capture->limit - room : UINT64_MAX;
	size_t first = capture->total < head ? MIN(size, head - capture->total) : 0;

	capture->total += size;
	if (first)
		buffer_add(&capture->ready, bytes, first);
	if (first == size)
		return;
	buffer_add(&capture->tail, bytes + first, size - first);
	/* Not at every call, so that a flood moves each byte at most once. */
	if (capture->tail.size / 2 > room)
		buffer_consume(&capture->tail, capture->tail.size - room);
}

void capture_end(struct capture *capture)
{
	struct buffer *tail = &capture->tail;
	uint64_t room = tail_room(capture), head = capture->limit - room;
	size_t kept = MIN(tail->size, room);

	if (is_truncated(capture) && room >= 2 * (uint64_t)MARK_ROOM) {
		kept -= MARK_ROOM;
		/* Past the rest of a character whose start was dropped. */
		for (int i = 0; i < 3 && (tail->bytes[tail->size - kept] & 0xc0) == 0x80; i++)
			kept--;
		buffer_printf(&capture->ready, "\n[%" PRIu64 " bytes left out]\n",
			      capture->total - head - kept);
	}
	if (kept)
		buffer_add(&capture->ready, tail->bytes + tail->size - kept, kept);
	buffer_release(tail);
}
