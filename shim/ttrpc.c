#include "shim/ttrpc.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

struct __attribute__((packed)) header {
	uint32_t size;
	uint32_t stream;
	uint8_t type;
	uint8_t flags;
};
_Static_assert(sizeof(struct header) == TTRPC_HEADER_SIZE, "the header has no padding");

static bool wait_for_more(struct ttrpc_reader *reader)
{
	buffer_consume(&reader->bytes, reader->taken);
	reader->taken = 0;
	if (reader->bytes.size == 0)
		buffer_release(&reader->bytes);
	return false;
}

bool ttrpc_reader_next(struct ttrpc_reader *reader, struct ttrpc_frame *frame)
{
	size_t skipped = MIN(reader->to_skip, reader->bytes.size - reader->taken);
	struct header header;

	reader->to_skip -= skipped;
	reader->taken += skipped;
	size_t left = reader->bytes.size - reader->taken;
	if (left < sizeof(header))
		return wait_for_more(reader);

	const uint8_t *start = (const uint8_t *)reader->bytes.bytes + reader->taken;
	memcpy(&header, start, sizeof(header));
	size_t size = be32toh(header.size);
	*frame = (struct ttrpc_frame){.stream = be32toh(header.stream), .type = header.type};
	if (size > TTRPC_MAX_BYTES) {
		frame->oversized = true;
		reader->to_skip = size;
	} else if (size <= left - sizeof(header)) {
		frame->payload = start + sizeof(header);
		frame->size = size;
	} else {
		return wait_for_more(reader);
	}
	reader->taken += sizeof(header) + frame->size;
	return true;
}

void ttrpc_write(struct buffer *out, const struct ttrpc_frame *frame)
{
	const struct header header = {htobe32(frame->size), htobe32(frame->stream), frame->type};

	buffer_add(out, &header, sizeof(header));
	buffer_add(out, frame->payload, frame->size);
}
