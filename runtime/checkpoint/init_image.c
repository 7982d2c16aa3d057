#include "runtime/checkpoint/init_image.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/init_image.pb-c.h"

#define LARGEST_FILE (64 << 20)

/* A file starts with two magic numbers, and each entry with its size. */
struct file_head {
	uint32_t magic[2];
	uint32_t size;
};

static void *read_first_entry(struct arena *arena, int dir, const char *name,
			      const ProtobufCMessageDescriptor *type, struct file_head *head)
{
	ProtobufCAllocator allocator = criu_allocator(arena);
	auto_buffer struct buffer file = {};

	if (read_file_at(dir, name, LARGEST_FILE, &file) < 0 || file.size < sizeof(*head))
		return NULL;
	memcpy(head, file.bytes, sizeof(*head));
	if (head->size > file.size - sizeof(*head))
		return NULL;
	return protobuf_c_message_unpack(type, &allocator, head->size,
					 (const uint8_t *)file.bytes + sizeof(*head));
}

int init_image_untie(struct arena *arena, int image_dir, struct error *err)
{
	struct file_head head;
	const Criu__Process *init =
		read_first_entry(arena, image_dir, "pstree.img", &criu__process__descriptor, &head);
	const char *name = init ? arena_printf(arena, "core-%u.img", init->pid) : "pstree.img";
	Criu__Core *core =
		init ? read_first_entry(arena, image_dir, name, &criu__core__descriptor, &head)
		     : NULL;

	if (!core)
		return fail(err, -EBADMSG, "read the image's %s", name);
	if (!core->thread || !core->thread->has_parent_death_signal)
		return 0;
	core->thread->has_parent_death_signal = false;
	head.size = criu__core__get_packed_size(core);
	uint8_t *bytes = arena_alloc(arena, sizeof(head) + head.size, 1);
	memcpy(bytes, &head, sizeof(head));
	criu__core__pack(core, bytes + sizeof(head));
	int result = replace_file_at(image_dir, name, bytes, sizeof(head) + head.size, 0600);
	return result < 0 ? fail(err, result, "write the image's %s", name) : 0;
}
