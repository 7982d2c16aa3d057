#include "sandbox/root/layout.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/path.h"
#include "base/string_set.h"
#include "sandbox/account.h"

/* A copy costs nothing once it is cached, and a mount costs at every start. */
#define LARGEST_COPY (512 << 10)
/* The cache is mostly in memory, outside any limit. */
#define MAX_COPIED (8 << 20)
#define TEXT_OF_(number) #number
#define TEXT_OF(number) TEXT_OF_(number)
#define ID TEXT_OF(SANDBOX_UID)
#define GIT_CONFIG "/etc/gitconfig"
/* Where that of a --rootfs goes. */
#define ROOTS_GIT_CONFIG "/etc/gitconfig.rootfs"

static const struct string_pair own_files[] = {
	{"/etc/passwd", "root:x:0:0:root:/root:/usr/sbin/nologin\n" SANDBOX_USER ":x:" ID ":" ID
			":" SANDBOX_USER ":" SANDBOX_HOME ":/bin/sh\n"
			"nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n"},
	{"/etc/group", "root:x:0:\n" SANDBOX_USER ":x:" ID ":\nnogroup:x:65534:\n"},
	{"/etc/hosts", "127.0.0.1\tlocalhost sandbox\n::1\tlocalhost\n"},
	{"/etc/resolv.conf", "nameserver 127.0.0.1\n"},
	{"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
	{GIT_CONFIG, GIT_TRUSTS_ALL "[include]\n\tpath = " ROOTS_GIT_CONFIG "\n"},
};

const char *root_own_text(const char *path)
{
	for_each_in_array(file, own_files)
		if (text_is(file->key, path))
			return file->value;
	return NULL;
}

/* All that a sandbox sees of the host. Nothing here is a place for credentials. */
static const struct string_pair host_folders[] = {
	{"", "usr bin sbin lib lib32 lib64 etc"},
	{"/etc", "ld.so.cache alternatives os-release localtime debian_version locale.alias "
		 "mime.types protocols services terminfo fonts ssl pki ca-certificates "
		 "crypto-policies java java-* python3.* matplotlibrc R texmf ImageMagick-* "
		 "chromium.d groff maven"},
	{"/etc/chromium.d", "README default-flags dev-shm extensions"},
	{"/etc/maven", "m2.conf logging"},
	{"/etc/ssl", "certs cert.pem openssl.cnf"},
	{"/etc/pki", "ca-trust java tls"},
	{"/etc/pki/tls", "certs cert.pem openssl.cnf"},
};

struct surveyor {
	struct arena *arena;
	/* The --rootfs, or "" for the host. */
	const char *source;
	const mount_point_list *points;
	struct root_layout *layout;
	struct error *err;
	off_t copied;
	/* The paths of all entries, and of the mount points and links. */
	struct string_set made;
	struct string_set leads_elsewhere;
};

static void add(struct surveyor *surveyor, struct root_entry entry)
{
	*array_push(surveyor->arena, &surveyor->layout->entries) = entry;
	string_set_add(&surveyor->made, entry.path);
	if (entry.kind == ROOT_LINK)
		string_set_add(&surveyor->leads_elsewhere, entry.path);
}

static void add_with_folders(struct surveyor *surveyor, struct root_entry entry)
{
	for (const char *end = entry.path; (end = strchr(end + 1, '/'));) {
		const char *folder = arena_copy(surveyor->arena, entry.path, end - entry.path);
		if (!string_set_has(&surveyor->made, folder))
			add(surveyor, (struct root_entry){ROOT_FOLDER, folder});
	}
	if (!string_set_has(&surveyor->made, entry.path))
		add(surveyor, entry);
}

/* What is shared of a folder, or NULL for all of it. */
static const char *shared_patterns(const struct surveyor *surveyor, const char *path)
{
	for_each_in_array(folder, host_folders)
		if (!*surveyor->source && text_is(folder->key, path))
			return folder->value;
	return NULL;
}

static bool matches(const string_list *patterns, const char *name)
{
	for_each(pattern, *patterns)
		if (**pattern == *name && fnmatch(*pattern, name, 0) == 0)
			return true;
	return false;
}

static bool is_replaced(const struct surveyor *surveyor, const char *path, bool is_folder)
{
	for_each(point, *surveyor->points)
		if (text_is(point->path, path))
			return !(point->copies_up && is_folder);
	return root_own_text(path) != NULL;
}

/* Whether the folder cannot be mounted whole, because something is to be left out or added. */
static bool needs_own_folder(const struct surveyor *surveyor, const char *path)
{
	if (text_is(path, "/etc") || shared_patterns(surveyor, path))
		return true;
	for_each(point, *surveyor->points) {
		if (!path_is_within(point->path, path))
			continue;
		const char *there =
			arena_printf(surveyor->arena, "%s%s", surveyor->source, point->path);
		auto_close int found = open_resolving(AT_FDCWD, there, O_PATH, RESOLVE_NO_SYMLINKS);
		if (found < 0)
			return true;
	}
	return false;
}

/* Whether a link here would take what the sandbox adds beneath it elsewhere. */
static bool is_in_the_way(const struct surveyor *surveyor, const char *path)
{
	for_each(point, *surveyor->points)
		if (!point->follows_links && path_is_within(point->path, path))
			return true;
	return text_is(path, "/etc");
}

static int share_link(struct surveyor *surveyor, const char *path, const char *there)
{
	const char *target = path_read_link(surveyor->arena, AT_FDCWD, there);

	if (!target)
		return fail(surveyor->err, -errno, "read the link %s", there);
	add(surveyor, (struct root_entry){ROOT_LINK, path, target});
	return 0;
}

static int share_folder(struct surveyor *surveyor, const char *path);

static int share(struct surveyor *surveyor, const char *path)
{
	const char *there = arena_printf(surveyor->arena, "%s%s", surveyor->source, path);
	struct stat about;

	if (lstat(there, &about) < 0)
		return errno == ENOENT ? 0 : fail(surveyor->err, -errno, "look at %s", there);
	bool is_folder = S_ISDIR(about.st_mode);
	if (text_is(path, GIT_CONFIG) && !is_folder)
		path = ROOTS_GIT_CONFIG;
	if (is_replaced(surveyor, path, is_folder))
		return 0;
	if (S_ISLNK(about.st_mode))
		return is_in_the_way(surveyor, path) ? 0 : share_link(surveyor, path, there);
	if (!(is_folder || S_ISREG(about.st_mode)) || !(about.st_mode & (S_IROTH | S_IXOTH)))
		return 0;
	if (!is_folder && !(about.st_mode & S_IXOTH) && about.st_size <= LARGEST_COPY &&
	    surveyor->copied < MAX_COPIED) {
		const int64_t facts[] = {(int64_t)about.st_ino, about.st_size, about.st_ctim.tv_sec,
					 about.st_ctim.tv_nsec};
		add(surveyor,
		    (struct root_entry){ROOT_COPY, path, there, text_hash(facts, sizeof(facts))});
		surveyor->copied += about.st_size;
		return 0;
	}
	add(surveyor, (struct root_entry){is_folder ? ROOT_FOLDER : ROOT_TEXT, path, ""});
	if (is_folder && needs_own_folder(surveyor, path))
		return share_folder(surveyor, path);
	string_map_set(surveyor->arena, &surveyor->layout->binds, path, there);
	return 0;
}

static int share_folder(struct surveyor *surveyor, const char *path)
{
	const char *there = arena_printf(surveyor->arena, "%s%s/", surveyor->source, path);
	const string_list patterns =
		split_words(surveyor->arena, shared_patterns(surveyor, path) ?: "");
	auto_closedir DIR *listing = open_listing(AT_FDCWD, there);

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		if (patterns.count && !matches(&patterns, entry->d_name))
			continue;
		if (share(surveyor, arena_printf(surveyor->arena, "%s/%s", path, entry->d_name)) <
		    0)
			return surveyor->err->code;
	}
	return !listing || errno ? fail(surveyor->err, -errno, "list %s", there) : 0;
}

/* Whether the point is not the root's to make, since it lies in another mount or behind a link. */
static bool lies_elsewhere(const struct surveyor *surveyor, const char *path)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));)
		if (string_set_has(&surveyor->leads_elsewhere,
				   arena_copy(surveyor->arena, path, end - path)))
			return true;
	return false;
}

static void add_own_entries(struct surveyor *surveyor, const struct added_account *added)
{
	for_each_in_array(file, own_files) {
		const char *line = text_is(file->key, "/etc/passwd")  ? added->passwd_line
				   : text_is(file->key, "/etc/group") ? added->group_line
								      : NULL;
		const char *text = arena_printf(surveyor->arena, "%s%s", file->value, line ?: "");
		add_with_folders(surveyor, (struct root_entry){ROOT_TEXT, file->key, text});
	}
	for_each(point, *surveyor->points)
		string_set_add(&surveyor->leads_elsewhere, point->path);
	for_each(point, *surveyor->points) {
		enum root_entry_kind kind = point->is_file ? ROOT_TEXT : ROOT_FOLDER;
		if (!lies_elsewhere(surveyor, point->path))
			add_with_folders(surveyor, (struct root_entry){kind, point->path, ""});
	}
}

int root_layout_make(struct arena *arena, const char *rootfs, const char *account,
		     const mount_point_list *points, struct root_layout *layout, struct error *err)
{
	struct surveyor surveyor = {arena, rootfs ?: "", points, layout, err};
	struct added_account added;
	int result = account_add(arena, account, &(struct image){}, &added, err)
			     ?: share_folder(&surveyor, "");

	if (result == 0)
		add_own_entries(&surveyor, &added);
	string_set_release(&surveyor.made);
	string_set_release(&surveyor.leads_elsewhere);
	return result;
}
