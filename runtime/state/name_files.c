#include "runtime/state/name_files.h"

#include <arpa/inet.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/state/secrets.h"
#include "spec/hosts_file.h"

#define LOOKED_UP_FILE "looked-up.json"

#define TRUST_PLACE NAME_FILES

static const struct {
	const char *path;
	/* In the state folder: the two copies, and a link to the config's own source. */
	const char *inner, *outer, *source;
} places[] = {
	[NAME_FILE_RESOLV_CONF] = {"/etc/resolv.conf", "resolv.conf", "engine-resolv.conf",
				   "resolv.conf.source"},
	[NAME_FILE_HOSTS] = {"/etc/hosts", "hosts", "engine-hosts", "hosts.source"},
	[TRUST_PLACE] = {TRUST_PATH, TRUST_FILE, .source = TRUST_FILE ".source"},
};

static struct oci_mount *find_bind(struct arena *arena, struct oci_config *config, const char *path)
{
	struct oci_mount *last = NULL;

	for_each(mount, config->mounts)
		if (mount_is_bind(mount) && text_is(path_clean(arena, mount->destination), path))
			last = mount;
	return last;
}

/* Returns what was mounted there, or NULL. */
static const char *redirect(struct arena *arena, const char *folder, struct oci_config *config,
			    int place)
{
	static const char *const options[] = {"bind", "ro", "nosuid", "nodev", "noexec"};
	struct oci_mount *mount = find_bind(arena, config, places[place].path);
	const char *earlier = mount ? mount->source : NULL;

	/* The image's own hosts file is its own business. */
	if (!mount && place == NAME_FILE_HOSTS)
		return NULL;
	if (!mount)
		mount = array_push(arena, &config->mounts);
	*mount = (struct oci_mount){
		.destination = places[place].path,
		.type = "bind",
		.source = path_absolute(arena, folder, places[place].inner),
	};
	for_each_in_array(option, options)
		*array_push(arena, &mount->options) = *option;
	return earlier;
}

void name_files_redirect(struct arena *arena, const char *root, const char *id,
			 struct oci_config *config, const struct profile *profile,
			 struct name_files *files)
{
	/* It may not exist yet. */
	const char *absolute =
		path_resolve(arena, root)
			?: path_absolute(arena, path_resolve(arena, ".") ?: "/", root);
	const char *folder = arena_printf(arena, "%s/%s", absolute, id);

	for (int file = 0; file < NAME_FILES; file++)
		files->sources[file] = redirect(arena, folder, config, file);
	if (!profile->inject_headers.count)
		return;
	redirect(arena, folder, config, TRUST_PLACE);
	if (config->process)
		secrets_name_trust_file(arena, config->process);
}

void name_files_undo_redirect(const struct container *container, struct oci_config *config)
{
	for_each_in_array(place, places) {
		struct oci_mount *mount = find_bind(container->arena, config, place->path);
		const char *source =
			path_read_link(container->arena, container->dir, place->source);

		if (mount && source) {
			mount->source = source;
		} else if (mount && faccessat(container->dir, place->inner, F_OK, 0) == 0) {
			const struct oci_mount *last =
				&config->mounts.items[--config->mounts.count];
			memmove(mount, mount + 1, (last - mount) * sizeof(*mount));
		}
	}
}

/* In place, since the container has the file itself mounted. */
static int write_copy(int dir, const char *name, const struct buffer *text, struct error *err)
{
	auto_close int fd = open_at(dir, name, O_WRONLY | O_CREAT | O_TRUNC);
	int result = fd < 0 ? fd : write_all(fd, text->bytes, text->size);

	if (result == 0)
		result = or_errno(fchmod(fd, 0644));
	return result < 0 ? fail(err, result, "write the container's %s", name) : 0;
}

static int write_resolver(int dir, uint32_t address, struct error *err)
{
	auto_buffer struct buffer text = {};

	buffer_printf(&text, "nameserver %s\n", inet_ntoa((struct in_addr){htonl(address)}));
	return write_copy(dir, places[NAME_FILE_RESOLV_CONF].inner, &text, err);
}

/* A client that found an allowed name here would try its real address, and have no route. */
static int write_hosts(int dir, const char *original, const struct profile *profile,
		       struct error *err)
{
	auto_arena struct arena arena = {};
	auto_buffer struct buffer text = {};
	struct egress_rules rules;

	if (egress_rules_parse(&arena, &profile->allow_hosts, &profile->allow_private, &rules,
			       err) < 0)
		return err->code;
	hosts_file_without_allowed(original, &rules, &text);
	return write_copy(dir, places[NAME_FILE_HOSTS].inner, &text, err);
}

int name_files_make(int dir, const struct name_files *files, const struct profile *profile,
		    struct error *err)
{
	for (int file = 0; file < NAME_FILES; file++) {
		auto_buffer struct buffer text = {};
		const char *source = files->sources[file];

		if (!source)
			continue;
		int result = read_file_at(AT_FDCWD, source, HOSTS_FILE_MAX_BYTES, &text);
		if (result < 0)
			return fail(err, result, "read %s", source);
		if (symlinkat(source, dir, places[file].source) < 0)
			return fail(err, -errno, "remember %s", source);
		if (write_copy(dir, places[file].outer, &text, err) < 0 ||
		    (file == NAME_FILE_HOSTS &&
		     write_hosts(dir, buffer_text(&text), profile, err) < 0))
			return err->code;
	}
	/* The relay fills it in. */
	if (profile->inject_headers.count &&
	    write_copy(dir, TRUST_FILE, &(struct buffer){}, err) < 0)
		return err->code;
	return write_resolver(dir, FIRST_RESOLVER, err);
}

string_list name_files_read_looked_up(const struct container *container)
{
	string_list names = {};

	if (schema_read_file(container->arena, container->dir, LOOKED_UP_FILE, &schema_string_list,
			     &names, &(struct error){}) < 0)
		return (string_list){};
	return names;
}

int name_files_write_looked_up(int dir, const string_list *names)
{
	auto_arena struct arena arena = {};

	return json_write_file(schema_encode(&arena, &schema_string_list, names), dir,
			       LOOKED_UP_FILE);
}

int name_files_set_resolver(const struct container *container, uint32_t address, struct error *err)
{
	return address == FIRST_RESOLVER ? 0 : write_resolver(container->dir, address, err);
}

int name_file_open_outer(const struct container *container, enum name_file file, bool from_engine,
			 struct error *err)
{
	int fd = from_engine ? open_at(container->dir, places[file].outer, O_RDONLY) : -ENOENT;

	if (fd == -ENOENT)
		fd = open_at(AT_FDCWD, places[file].path, O_RDONLY);
	if (fd == -ENOENT)
		fd = open_at(AT_FDCWD, "/dev/null", O_RDONLY);
	return fd < 0 ? fail(err, fd, "open %s", places[file].path) : fd;
}
