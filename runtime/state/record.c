#include "runtime/state/record.h"

#include <fcntl.h>
#include <unistd.h>

#define RECORD_FILE "state.json"
#define FIRST_RECORD_FILE "first-state.json"

STRUCT_SCHEMA(identity_schema, struct process_identity) = {
	SCHEMA_FIELD(struct process_identity, pid, "pid", schema_int, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct process_identity, start_time, "startTime", schema_u64, SCHEMA_REQUIRED),
	{},
};

static const struct schema int_list_schema = SCHEMA_ARRAY(schema_int);
STRUCT_SCHEMA(hibernation_schema, struct hibernation) = {
	SCHEMA_FIELD(struct hibernation, asleep, "asleep", schema_bool),
	SCHEMA_FIELD(struct hibernation, dozes, "dozes", schema_bool),
	SCHEMA_FIELD(struct hibernation, image, "image", schema_string),
	SCHEMA_FIELD(struct hibernation, criu, "criu", schema_string),
	SCHEMA_FIELD(struct hibernation, holder, "holder", identity_schema),
	SCHEMA_FIELD(struct hibernation, parent, "parent", identity_schema),
	SCHEMA_FIELD(struct hibernation, namespaces, "namespaces", int_list_schema),
	SCHEMA_FIELD(struct hibernation, inherited, "handed", int_list_schema),
	SCHEMA_FIELD(struct hibernation, files, "files", int_list_schema),
	SCHEMA_FIELD(struct hibernation, listeners, "listeners", int_list_schema),
	SCHEMA_FIELD(struct hibernation, doubts, "doubts", schema_u32),
	SCHEMA_FIELD(struct hibernation, doubted_since, "doubtedSince", schema_i64),
	{},
};

#define FIELD(...) SCHEMA_FIELD(struct record, __VA_ARGS__)
STRUCT_SCHEMA(record_schema, struct record) = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(bundle, "bundle", schema_string, SCHEMA_REQUIRED),
	FIELD(rootfs, "rootfs", schema_string, SCHEMA_REQUIRED),
	FIELD(created, "created", schema_string, SCHEMA_REQUIRED),
	FIELD(creator, "creator", identity_schema),
	FIELD(init, "init", identity_schema),
	FIELD(cgroup, "cgroup", cgroup_schema),
	FIELD(unenforced, "unenforced", schema_string_list),
	FIELD(warnings, "warnings", schema_string_list),
	FIELD(leases, "leases", schema_string_list),
	FIELD(namespace_owner, "namespaceOwner", schema_u32),
	FIELD(image_link, "imageLink", schema_string),
	FIELD(resctrl_made, "resctrlMade", schema_string_list),
	FIELD(resctrl_group, "resctrlGroup", schema_string),
	FIELD(foreign_monitor, "foreignMonitor", schema_bool),
	FIELD(systemd_cgroup, "systemdCgroup", schema_bool),
	FIELD(no_pivot, "noPivot", schema_bool),
	FIELD(no_new_keyring, "noNewKeyring", schema_bool),
	FIELD(mounted_on_host, "mountedOnHost", schema_bool),
	FIELD(covered_mount, "coveredMount", schema_u64),
	FIELD(loopback_only, "loopbackOnly", schema_bool),
	FIELD(isolation, "isolation", profile_isolation_schema),
	FIELD(in_gvisor, "inGvisor", schema_bool),
	FIELD(has_door, "hasDoor", schema_bool),
	FIELD(has_hooks, "hasHooks", schema_bool),
	FIELD(monitored, "supervised", schema_bool),
	FIELD(attended, "attended", schema_bool),
	FIELD(serves_chmod, "servesChmod", schema_bool),
	FIELD(timers.idle_pause_ms, "idlePauseMs", schema_u64),
	FIELD(timers.ends_at, "endsAt", schema_optional_i64),
	FIELD(timers.criu, "idleCriu", schema_string),
	FIELD(restoring, "restoring", schema_bool),
	FIELD(inherited, "handed", inherited_list_schema),
	FIELD(tied_to, "tiedTo", identity_schema),
	FIELD(hibernation, "hibernation", hibernation_schema),
	{},
};

int record_read(struct arena *arena, int dir, struct record *record, struct error *err)
{
	*record = (struct record){};
	int result = schema_read_file(arena, dir, RECORD_FILE, &record_schema, record, err);

	if (record->version > RECORD_VERSION)
		return fail_saying(err, -EPROTONOSUPPORT,
				   RECORD_FILE ": a newer runcage wrote it, in format %u",
				   record->version);
	if (record->in_gvisor)
		record->isolation = ISOLATION_GVISOR;
	if (record->hibernation.asleep && faccessat(dir, KILLED_MARK, F_OK, 0) == 0)
		record->hibernation.asleep = false;
	return result;
}

int record_write(int dir, const struct record *record, struct error *err)
{
	auto_arena struct arena arena = {};
	int result =
		json_write_file(schema_encode(&arena, &record_schema, record), dir, RECORD_FILE);

	return result < 0 ? fail(err, result, "write the container's " RECORD_FILE) : 0;
}

bool record_is_missing(int dir)
{
	return faccessat(dir, RECORD_FILE, F_OK, 0) < 0 && errno == ENOENT;
}

/* The next write replaces the file, and so parts the two. */
void record_keep_first(int dir)
{
	(void)!linkat(dir, RECORD_FILE, dir, FIRST_RECORD_FILE, 0);
}

int record_read_first(struct arena *arena, int dir, struct record *record, struct error *err)
{
	*record = (struct record){};
	return schema_read_file(arena, dir, FIRST_RECORD_FILE, &record_schema, record, err);
}
