/* The keys of runcage.json. */
#include <stdlib.h>

#include "runtime/checkpoint/manifest.h"

static const char *const mount_kinds[] = {"bind",    "device",	 "cgroup",  "mask", "pts",
					  "console", "skeleton", "foreign", NULL};
static const struct schema mount_kind = SCHEMA_ENUM(mount_kinds);
STRUCT_SCHEMA(mount_schema, struct outside_mount) = {
	SCHEMA_FIELD(struct outside_mount, kind, "kind", mount_kind, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct outside_mount, destination, "destination", schema_string,
		     SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct outside_mount, detail, "detail", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct outside_mount, attributes, "attributes", schema_optional_u32),
	SCHEMA_FIELD(struct outside_mount, entries, "entries", schema_string_map),
	{},
};

static const char *const descriptor_kinds[] = {"pipe", "socket", "file", "terminal", "sink", NULL};
static const struct schema descriptor_kind = SCHEMA_ENUM(descriptor_kinds);
STRUCT_SCHEMA(descriptor_schema, struct outside_file) = {
	SCHEMA_FIELD(struct outside_file, kind, "kind", descriptor_kind, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct outside_file, number, "number", schema_u32, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct outside_file, key, "key", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct outside_file, path, "path", schema_string),
	SCHEMA_FIELD(struct outside_file, owner, "owner", schema_u32),
	{},
};

/* A file's name need not be UTF-8, as JSON's text has to be. */
static int decode_path(struct arena *arena, const struct json *value, void *out, struct error *err)
{
	if (value->type != JSON_STRING)
		return refuse(err, "expected a string");
	char *path = arena_string(arena, value->text), *to = path;
	for (const char *from = path; *from; to++) {
		bool is_escape = from[0] == '%' && strspn(from + 1, "0123456789abcdef") >= 2;
		*to = (char)(is_escape ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16)
				       : *from);
		from += is_escape ? 3 : 1;
	}
	*to = '\0';
	*(const char **)out = path;
	return 0;
}

static struct json *encode_path(struct arena *arena, const void *in)
{
	auto_buffer struct buffer text = {};

	for (const unsigned char *byte = *(const unsigned char *const *)in; *byte; byte++) {
		if (*byte == '%' || *byte > '~')
			buffer_printf(&text, "%%%02x", *byte);
		else
			buffer_add(&text, byte, 1);
	}
	return json_add_text(arena, NULL, NULL, arena_string(arena, buffer_text(&text)));
}
static const struct schema any_path = SCHEMA_CUSTOM(const char *, decode_path, encode_path);

STRUCT_SCHEMA(held_schema, struct held_file) = {
	SCHEMA_FIELD(struct held_file, path, "path", any_path, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct held_file, mount, "mount", schema_int),
	SCHEMA_FIELD(struct held_file, beneath, "beneath", schema_u32),
	SCHEMA_FIELD(struct held_file, device, "device", schema_u64),
	SCHEMA_FIELD(struct held_file, inode, "inode", schema_u64),
	SCHEMA_FIELD(struct held_file, is_source, "source", schema_bool),
	{},
};

STRUCT_SCHEMA(listener_schema, struct held_listener) = {
	SCHEMA_FIELD(struct held_listener, inode, "inode", schema_u32),
	SCHEMA_FIELD(struct held_listener, backlog, "backlog", schema_u32),
	{},
};

STRUCT_SCHEMA(numbered_schema, struct numbered_file) = {
	SCHEMA_FIELD(struct numbered_file, archive, "archive", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct numbered_file, path, "path", any_path, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct numbered_file, inode, "inode", schema_u64),
	{},
};

STRUCT_SCHEMA(lent_schema, struct lent_region) = {
	SCHEMA_FIELD(struct lent_region, pid, "pid", schema_u32, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct lent_region, start, "start", schema_u64, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct lent_region, end, "end", schema_u64, SCHEMA_REQUIRED),
	{},
};

STRUCT_SCHEMA(file_schema, struct image_file) = {
	SCHEMA_FIELD(struct image_file, name, "name", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct image_file, size, "size", schema_u64, SCHEMA_REQUIRED),
	{},
};

static const struct schema cgroup_mode = SCHEMA_ENUM(cgroup_mode_names);

#define FIELD(...) SCHEMA_FIELD(struct manifest, __VA_ARGS__)
static const struct schema_field manifest_fields[] = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(id, "id", schema_string),
	FIELD(created, "created", schema_string),
	FIELD(hostname, "hostname", schema_string),
	FIELD(profile, "profile", stored_profile_schema, SCHEMA_REQUIRED),
	FIELD(pre_dump, "preDump", schema_bool),
	FIELD(has_parent, "hasParent", schema_bool),
	FIELD(terminal, "terminal", schema_bool),
	FIELD(outside_network, "outsideNetwork", schema_bool),
	FIELD(outside_pid, "outsidePid", schema_bool),
	FIELD(entered_namespaces, "enteredNamespaces", schema_u32),
	FIELD(joins_users, "joinsUsers", schema_bool),
	FIELD(tcp_established, "tcpEstablished", schema_bool),
	FIELD(tcp_close, "tcpClose", schema_bool),
	FIELD(tcp_inside, "tcpInside", schema_bool),
	FIELD(external_unix_sockets, "externalUnixSockets", schema_bool),
	FIELD(file_locks, "fileLocks", schema_bool),
	FIELD(cgroup_mode, "cgroupMode", cgroup_mode),
	FIELD(tasks, "tasks", schema_u64),
	FIELD(memory, "memory", schema_u64),
	FIELD(needed_memory, "neededMemory", schema_u64),
	FIELD(looked_up, "lookedUp", schema_string_list),
	FIELD(relay_identity, "relayIdentity", schema_string),
	FIELD(programs, "programs", schema_string_map),
	FIELD(root_attributes, "rootAttributes", schema_optional_u32),
	FIELD(mounts, "mounts", SCHEMA_ARRAY(mount_schema)),
	FIELD(held_files, "heldFiles", SCHEMA_ARRAY(held_schema)),
	FIELD(listeners, "listeners", SCHEMA_ARRAY(listener_schema)),
	FIELD(numbered_files, "numberedFiles", SCHEMA_ARRAY(numbered_schema)),
	FIELD(descriptors, "descriptors", SCHEMA_ARRAY(descriptor_schema)),
	FIELD(lent_regions, "lentRegions", SCHEMA_ARRAY(lent_schema)),
	FIELD(files, "files", SCHEMA_ARRAY(file_schema), SCHEMA_REQUIRED),
	{},
};
const struct schema manifest_schema = SCHEMA_STRUCT(struct manifest, manifest_fields);
