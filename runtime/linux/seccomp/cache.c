/* Keeps compiled filters on disk. Nothing here fails: at worst a filter is compiled again. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/rules.h"

/* Raise the number when the file's layout, or the program made from the same rules, changes. */
#define CACHE_FORMAT "runcage " PACKAGE_VERSION " filter 1"

/* A key's hash picks one of these files, and evicts what was there. That bounds the cache. */
#define SLOTS 128
#define LARGEST_ENTRY (128 << 10)

struct file_identity {
	uint64_t inode;
	uint64_t size;
	struct timespec changed;
};

/* The instructions follow, and then the key. */
struct entry_header {
	/* Of all that follows it. It finds damage; ownership is what keeps others out. */
	uint64_t checksum;
	uint64_t instruction_count;
	struct file_identity library_identity;
	char library[256];
};

static void add_number(struct buffer *key, uint64_t number)
{
	buffer_add(key, &number, sizeof(number));
}

void filter_cache_key(const struct rule_set *set, struct buffer *key)
{
	buffer_add(key, CACHE_FORMAT, sizeof(CACHE_FORMAT));
	add_number(key, NATIVE_AUDIT_ARCH);
	add_number(key, known_call_count);
	add_number(key, set->abis);
	add_number(key, set->default_action);
	for_each(rule, set->rules) {
		add_number(key, rule->action);
		add_number(key, rule->condition_count);
		buffer_add(key, rule->conditions,
			   rule->condition_count * sizeof(*rule->conditions));
		add_number(key, rule->names->count);
		for_each(name, *rule->names)
			buffer_add(key, *name, strlen(*name) + 1);
	}
}

static const char *slot_path(struct arena *arena, const char *folder, const struct buffer *key)
{
	return arena_printf(arena, "%s/%02x", folder,
			    (unsigned)((text_hash(key->bytes, key->size) >> 32) % SLOTS));
}

static bool identify(const char *path, struct file_identity *identity)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return false;
	*identity = (struct file_identity){status.st_ino, status.st_size, status.st_ctim};
	return true;
}

static uint64_t checksum_of(const struct entry_header *entry, size_t size)
{
	return text_hash(&entry->instruction_count, size - sizeof(entry->checksum));
}

/* NULL unless it is a file that only the caller can have written. */
static struct entry_header *read_own_entry(struct arena *arena, const char *path, size_t *size)
{
	auto_close int fd = open_at(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return NULL;
	*size = status.st_size;
	if (*size < sizeof(struct entry_header) || *size > LARGEST_ENTRY)
		return NULL;
	struct entry_header *entry = arena_alloc(arena, 1, *size);
	return read(fd, entry, *size) == status.st_size ? entry : NULL;
}

bool filter_cache_get(struct arena *arena, const char *folder, const struct buffer *key,
		      struct syscall_filter *filter)
{
	size_t size;
	struct entry_header *entry = read_own_entry(arena, slot_path(arena, folder, key), &size);

	if (!entry || entry->checksum != checksum_of(entry, size))
		return false;

	struct sock_filter *instructions = (struct sock_filter *)(entry + 1);
	size_t count = entry->instruction_count;
	if (count == 0 || count > BPF_MAXINSNS ||
	    size != sizeof(*entry) + count * sizeof(*instructions) + key->size ||
	    memcmp(instructions + count, key->bytes, key->size) != 0)
		return false;
	struct file_identity library;
	if (!memchr(entry->library, '\0', sizeof(entry->library)) ||
	    !identify(entry->library, &library) ||
	    memcmp(&library, &entry->library_identity, sizeof(library)) != 0)
		return false;
	filter->instructions = instructions;
	filter->count = count;
	return true;
}

void filter_cache_put(struct arena *arena, const char *folder, const struct buffer *key,
		      const char *library, const struct syscall_filter *filter)
{
	struct entry_header header = {.instruction_count = filter->count};
	auto_buffer struct buffer entry = {};

	if (!library || strlen(library) >= sizeof(header.library) ||
	    !identify(library, &header.library_identity))
		return;
	snprintf(header.library, sizeof(header.library), "%s", library);
	buffer_add(&entry, &header, sizeof(header));
	buffer_add(&entry, filter->instructions, filter->count * sizeof(*filter->instructions));
	buffer_add(&entry, key->bytes, key->size);

	struct entry_header *stored = (struct entry_header *)entry.bytes;
	stored->checksum = checksum_of(stored, entry.size);
	if (entry.size <= LARGEST_ENTRY && make_directories(folder, 0700) == 0)
		replace_file_at(AT_FDCWD, slot_path(arena, folder, key), entry.bytes, entry.size,
				0600);
}
