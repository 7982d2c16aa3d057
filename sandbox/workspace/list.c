/* Finds what a workspace holds, and what has changed in it. */
#include <sys/param.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/workspace/paths.h"
#include "sandbox/workspace/workspace.h"

#define MAX_ENTRIES 50000
#define MAX_DEPTH 32
#define LONGEST_PATH 1024
#define BLOCK_SIZE 512

struct lister {
	struct arena *arena;
	struct file_report *report;
	size_t entries;
};

static void skip(struct arena *arena, struct file_report *report, const char *path, const char *why)
{
	*array_push(arena, &report->skipped) = (struct string_pair){path, why};
}

static bool is_plain_name(const char *name)
{
	for (size_t left = strlen(name), length; left; name += length, left -= length) {
		uint32_t code_point;
		length = utf8_decode(name, left, &code_point);
		if (!length || is_control_character(code_point))
			return false;
	}
	return true;
}

static struct workspace_file describe(const char *path, const struct stat *about)
{
	const int64_t facts[] = {about->st_size, about->st_mtim.tv_sec, about->st_mtim.tv_nsec,
				 (int64_t)about->st_ino, about->st_mode};

	return (struct workspace_file){
		.path = path,
		.size = about->st_size,
		.inflated = about->st_nlink > 1 || about->st_size / BLOCK_SIZE > about->st_blocks,
		.stamp = text_hash(facts, sizeof(facts)),
	};
}

static const char *list_entry(struct lister *lister, int parent, const char *name, const char *path,
			      int depth);

/* This and list_entry() return why the entry is left out, or NULL. */
static const char *list_folder(struct lister *lister, int folder, const char *path, int depth)
{
	if (depth > MAX_DEPTH)
		return "too_deep";
	auto_closedir DIR *listing = open_listing(folder, ".");
	if (!listing)
		return "unreadable";
	for (struct dirent *entry; (entry = next_entry(listing));) {
		if (++lister->entries > MAX_ENTRIES)
			return "too_many";
		const char *inner = text_is(path, ".") ? arena_string(lister->arena, entry->d_name)
						       : arena_printf(lister->arena, "%s/%s", path,
								      entry->d_name);
		const char *why = list_entry(lister, folder, entry->d_name, inner, depth + 1);
		if (why)
			skip(lister->arena, lister->report, inner, why);
	}
	return NULL;
}

static const char *list_entry(struct lister *lister, int parent, const char *name, const char *path,
			      int depth)
{
	struct stat about;

	if (!is_plain_name(name))
		return "odd_name";
	if (strlen(path) > LONGEST_PATH)
		return "too_deep";
	auto_close int entry = open_beneath(parent, name, O_PATH | O_NOFOLLOW);
	/* Another mount is not the workspace's. */
	if (entry == -EXDEV || entry == -ENOENT)
		return NULL;
	if (entry < 0 || fstat(entry, &about) < 0)
		return "unreadable";
	if (S_ISDIR(about.st_mode))
		return list_folder(lister, entry, path, depth);
	if (!S_ISREG(about.st_mode))
		return S_ISLNK(about.st_mode) ? "link" : "special";
	*array_push(lister->arena, &lister->report->files) = describe(path, &about);
	return NULL;
}

/* For both kinds of item in a report, which start with their path. */
static int compare_paths(const void *one, const void *other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

#define find_by_path(array, item)                                                       \
	((__typeof__(item))((array).count ? bsearch(item, (array).items, (array).count, \
						    sizeof(*(item)), compare_paths)     \
					  : NULL))
#define sort_by_path(array)                                                                   \
	((array).count                                                                        \
		 ? qsort((array).items, (array).count, sizeof(*(array).items), compare_paths) \
		 : (void)0)

void workspace_list(struct arena *arena, int workspace, const char *name,
		    struct file_report *report)
{
	struct lister lister = {arena, report};

	*report = (struct file_report){};
	const char *why = list_entry(&lister, workspace, name, name, 0);
	if (why)
		skip(arena, report, name, why);
	sort_by_path(report->files);
	sort_by_path(report->skipped);
}

/* A word at a time: text_hash() would take a good part of a second over a full workspace. */
static uint32_t hash_content(int workspace, const struct workspace_file *file)
{
	auto_close int fd = open_beneath(workspace, file->path, O_RDONLY | O_NONBLOCK);
	uint64_t words[4096], hash = 0;

	for (off_t at = 0; fd >= 0 && (uint64_t)at < file->size;) {
		at = file->inflated ? lseek(fd, at, SEEK_DATA) : at;
		ssize_t count = at < 0 ? 0 : pread(fd, words, sizeof(words), at);
		if (count <= 0)
			break;
		memset((char *)words + count, 0, -(size_t)count % sizeof(*words));
		for (size_t i = 0; i * sizeof(*words) < (size_t)count; i++) {
			hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
			hash ^= hash >> 29;
		}
		at += count;
	}
	return (uint32_t)(hash >> 32);
}

void workspace_stamp_contents(int workspace, struct file_report *report,
			      const struct file_report *before)
{
	for_each(file, report->files) {
		const struct workspace_file *old =
			before ? find_by_path(before->files, file) : file;
		/* The low half of a stamp goes on standing for the file's size and time. */
		if (old && (uint32_t)old->stamp == (uint32_t)file->stamp)
			file->stamp ^= (uint64_t)hash_content(workspace, file) << 32;
	}
}

void workspace_keep_changes(struct file_report *report, const struct file_report *before)
{
	size_t files = 0, skipped = 0;

	for_each(file, report->files) {
		const struct workspace_file *old = find_by_path(before->files, file);
		if (!old || old->stamp != file->stamp)
			report->files.items[files++] = *file;
	}
	for_each(entry, report->skipped) {
		const struct string_pair *old = find_by_path(before->skipped, entry);
		/* A folder that could not be listed whole may hide a change. */
		if (!old || !text_is(old->value, entry->value) || text_after(entry->value, "too_"))
			report->skipped.items[skipped++] = *entry;
	}
	report->files.count = files;
	report->skipped.count = skipped;
}

void workspace_keep_within(struct arena *arena, struct file_report *report, uint64_t budget)
{
	size_t kept = 0;

	for_each(file, report->files)
		if (!file->inflated)
			budget -= MIN(budget, file->size);
	for_each(file, report->files) {
		if (file->inflated && file->size > budget) {
			skip(arena, report, file->path, "too_large");
			continue;
		}
		budget -= file->inflated ? file->size : 0;
		report->files.items[kept++] = *file;
	}
	report->files.count = kept;
}
