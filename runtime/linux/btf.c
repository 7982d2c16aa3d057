#include "runtime/linux/btf.h"

#include <linux/btf.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_BYTES (64 << 20)
/* Older headers lack the newest kinds. */
#define KIND_DECL_TAG 17
#define KIND_ENUM64 19

/* What follows a type: so many bytes once, and so many for each of its members. */
static const struct {
	uint8_t once, each;
} trailers[KIND_ENUM64 + 1] = {
	[BTF_KIND_INT] = {4},	    [BTF_KIND_ARRAY] = {12},	  [BTF_KIND_STRUCT] = {0, 12},
	[BTF_KIND_UNION] = {0, 12}, [BTF_KIND_ENUM] = {0, 8},	  [BTF_KIND_FUNC_PROTO] = {0, 8},
	[BTF_KIND_VAR] = {4},	    [BTF_KIND_DATASEC] = {0, 12}, [KIND_DECL_TAG] = {4},
	[KIND_ENUM64] = {0, 12},
};

int kernel_types_read(struct arena *arena, struct kernel_types *kernel)
{
	static const struct btf_type nothing;
	auto_buffer struct buffer file = {};
	int result = read_file_at(AT_FDCWD, "/sys/kernel/btf/vmlinux", MAX_BYTES, &file);

	if (result < 0)
		return result;
	const struct btf_header *header = (const void *)arena_copy(arena, file.bytes, file.size);
	if (file.size < sizeof(*header) || header->magic != BTF_MAGIC)
		return -EBADMSG;
	const char *sections = (const char *)header + header->hdr_len;
	const char *at = sections + header->type_off, *end = at + header->type_len;

	*kernel = (struct kernel_types){.names = sections + header->str_off};
	*array_push(arena, &kernel->types) = &nothing;
	while (at < end) {
		const struct btf_type *type = (const void *)at;
		unsigned kind = BTF_INFO_KIND(type->info);

		/* There is no telling where a kind from a later kernel ends. */
		if (kind >= COUNT_OF(trailers))
			break;
		*array_push(arena, &kernel->types) = type;
		at += sizeof(*type) + trailers[kind].once +
		      (size_t)trailers[kind].each * BTF_INFO_VLEN(type->info);
	}
	return 0;
}

int kernel_types_find(const struct kernel_types *kernel, unsigned kind, const char *name)
{
	for_each(type, kernel->types)
		if (BTF_INFO_KIND((*type)->info) == kind &&
		    text_is(kernel->names + (*type)->name_off, name))
			return (int)(type - kernel->types.items);
	return -ENOENT;
}

static int find_member(const struct kernel_types *kernel, size_t id, const char *name)
{
	if (id >= kernel->types.count)
		return -ENOENT;
	const struct btf_type *type = kernel->types.items[id];
	const struct btf_member *member = (const void *)(type + 1);

	if (BTF_INFO_KIND(type->info) != BTF_KIND_STRUCT)
		return -ENOENT;
	for (unsigned left = BTF_INFO_VLEN(type->info); left > 0; left--, member++) {
		int offset = BTF_MEMBER_BIT_OFFSET(member->offset) / 8;
		/* A kernel whose layout is randomized has most members in a nameless struct. */
		int inner = member->name_off ? -ENOENT : find_member(kernel, member->type, name);

		if (text_is(kernel->names + member->name_off, name))
			return offset;
		if (inner >= 0)
			return offset + inner;
	}
	return -ENOENT;
}

int kernel_types_offset(const struct kernel_types *kernel, const char *structure,
			const char *member)
{
	int id = kernel_types_find(kernel, BTF_KIND_STRUCT, structure);

	return id < 0 ? id : find_member(kernel, id, member);
}
