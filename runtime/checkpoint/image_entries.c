#include "runtime/checkpoint/image_entries.h"

#include "base/file.h"
#include "runtime/checkpoint/criu.h"

#define LARGEST_FILE (64 << 20)

/* A file starts with two magic numbers, and each entry with its size. */
static int parse(struct arena *arena, const struct buffer *file,
		 const ProtobufCMessageDescriptor *type, struct image_entries *entries)
{
	ProtobufCAllocator allocator = criu_allocator(arena);
	uint32_t size;

	if (file->size < sizeof(entries->magic))
		return -EBADMSG;
	memcpy(entries->magic, file->bytes, sizeof(entries->magic));
	for (size_t at = sizeof(entries->magic); at < file->size; at += size) {
		if (file->size - at < sizeof(size))
			return -EBADMSG;
		memcpy(&size, file->bytes + at, sizeof(size));
		at += sizeof(size);
		void *message = size > file->size - at
					? NULL
					: protobuf_c_message_unpack(type, &allocator, size,
								    (uint8_t *)file->bytes + at);
		if (!message)
			return -EBADMSG;
		*array_push(arena, &entries->messages) = message;
	}
	return 0;
}

int image_entries_read(struct arena *arena, int dir, const char *name,
		       const ProtobufCMessageDescriptor *type, struct image_entries *entries,
		       struct error *err)
{
	auto_buffer struct buffer file = {};

	*entries = (struct image_entries){name};
	int result = read_file_at(dir, name, LARGEST_FILE, &file);
	if (result == 0)
		result = parse(arena, &file, type, entries);
	return result < 0 && result != -ENOENT ? fail(err, result, "read the image's %s", name) : 0;
}

int image_entries_write(int dir, const struct image_entries *entries, struct error *err)
{
	auto_buffer struct buffer file = {};

	buffer_add(&file, entries->magic, sizeof(entries->magic));
	for_each(message, entries->messages) {
		uint32_t size = protobuf_c_message_get_packed_size(*message);
		buffer_add(&file, &size, sizeof(size));
		protobuf_c_message_pack(*message, (uint8_t *)buffer_reserve(&file, size));
		buffer_commit(&file, size);
	}
	int result = replace_file_at(dir, entries->name, file.bytes, file.size, 0600);
	return result < 0 ? fail(err, result, "write the image's %s", entries->name) : 0;
}

int image_entries_show(int view, const struct image_entries *entries, struct error *err)
{
	if (image_entries_write(view, entries, err) < 0)
		return err->code;
	if (fchmodat(view, entries->name, 0644, 0) < 0)
		return fail(err, -errno, "show the image's %s", entries->name);
	return 0;
}
