/* The machine's first files: the agent, and the modules that it needs to reach the rest. */
#include <inttypes.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/tiers/microvm/microvm.h"

#define MAX_FILE_BYTES (32 << 20)

/* In the order in which they have to be loaded. A kernel that lacks one has it built in. */
static const char *const modules[] = {
	"drivers/virtio/virtio_ring",  "drivers/virtio/virtio", "drivers/virtio/virtio_mmio",
	"drivers/char/virtio_console", "fs/fuse/fuse",		"fs/fuse/virtiofs",
};
static const char *const endings[] = {"ko", "ko.xz", "ko.zst", "ko.gz"};

/* From the name inside to the host's path. */
static string_map list_files(struct arena *arena, const struct microvm_parts *parts)
{
	string_map files = {};

	*array_push(arena, &files) = (struct string_pair){"init", parts->agent};
	for_each_in_array(module, modules)
		for_each_in_array(ending, endings) {
			const char *path = arena_printf(arena, "%s/kernel/%s.%s", parts->modules,
							*module, *ending);
			if (access(path, F_OK) < 0)
				continue;
			const char *name = arena_printf(arena, MACHINE_MODULE, (int)files.count);
			*array_push(arena, &files) = (struct string_pair){name, path};
			break;
		}
	return files;
}

static uint64_t fingerprint(const string_map *files)
{
	auto_buffer struct buffer text = {};

	for_each(file, *files) {
		struct stat about = {};
		stat(file->value, &about);
		buffer_printf(&text, "%s %ju %jd.%ld\n", file->value, (uintmax_t)about.st_ino,
			      (intmax_t)about.st_ctim.tv_sec, about.st_ctim.tv_nsec);
	}
	return text_hash(text.bytes, text.size);
}

static void add_padded(struct buffer *archive, const void *bytes, size_t size)
{
	buffer_add(archive, bytes, size);
	buffer_add(archive, "\0\0\0", -archive->size % 4);
}

/* cpio's "newc": inode, mode, owners, links, time, size, devices, the name's size, a checksum. */
static void add_entry(struct buffer *archive, const char *name, const struct buffer *content)
{
	const unsigned fields[] = {archive->size + 1,
				   S_IFREG | 0500,
				   0,
				   0,
				   1,
				   0,
				   content->size,
				   0,
				   0,
				   0,
				   0,
				   strlen(name) + 1,
				   0};

	buffer_add_text(archive, "070701");
	for_each_in_array(field, fields)
		buffer_printf(archive, "%08x", *field);
	add_padded(archive, name, strlen(name) + 1);
	add_padded(archive, buffer_text(content), content->size);
}

int microvm_make_initrd(struct arena *arena, const struct microvm_parts *parts, const char *cache,
			const char **path, struct error *err)
{
	const string_map files = list_files(arena, parts);
	auto_buffer struct buffer archive = {};

	*path = arena_printf(arena, "%s/initrd-%016" PRIx64, cache, fingerprint(&files));
	if (access(*path, F_OK) == 0)
		return 0;
	for_each(file, files) {
		auto_buffer struct buffer content = {};
		int result = read_file_at(AT_FDCWD, file->value, MAX_FILE_BYTES, &content);
		if (result < 0)
			return fail(err, result, "read %s", file->value);
		add_entry(&archive, file->key, &content);
	}
	add_entry(&archive, "TRAILER!!!", &(struct buffer){});
	int result = make_directories(cache, 0700)
			     ?: replace_file_at(AT_FDCWD, *path, archive.bytes, archive.size, 0644);
	return result < 0 ? fail(err, result, "write %s", *path) : 0;
}
