#include "sandbox/session/settings.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

STRUCT_SCHEMA(interpreter_schema, struct interpreter) = {
	SCHEMA_FIELD(struct interpreter, name, "name", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct interpreter, kernel, "kernel", schema_string),
	SCHEMA_FIELD(struct interpreter, number, "number", schema_u16, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct interpreter, folder, "folder", schema_string),
	{},
};

#define FIELD(...) SCHEMA_FIELD(struct session_settings, __VA_ARGS__)
static const struct schema_field fields[] = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(python, "python", schema_bool),
	FIELD(kernel, "kernel", schema_string),
	FIELD(takes_wishes, "takesWishes", schema_bool),
	FIELD(other_interpreters, "otherInterpreters", SCHEMA_ARRAY(interpreter_schema)),
	FIELD(preload, "preload", schema_string),
	FIELD(idle_pause_ms, "idlePauseMs", schema_u64),
	FIELD(lifetime_ms, "lifetimeMs", schema_u64),
	FIELD(ends_at, "endsAt", schema_optional_i64),
	FIELD(limits.timeout_ms, "timeoutMs", schema_u64),
	FIELD(limits.cpu_time_ms, "cpuTimeMs", schema_u64),
	FIELD(limits.disk, "disk", schema_u64),
	FIELD(limits.file_size, "fileSize", schema_u64),
	FIELD(limits.max_files, "maxFiles", schema_optional_u64),
	FIELD(max_output, "maxOutput", schema_optional_u64),
	FIELD(output, "output", schema_string),
	{},
};
const struct schema session_settings_schema = SCHEMA_STRUCT(struct session_settings, fields);

struct timers session_timers(const struct session_settings *settings, const char *criu)
{
	struct timers timers = {MIN(settings->idle_pause_ms, INT64_MAX / 2), settings->ends_at,
				criu};

	if (settings->lifetime_ms && !timers.ends_at.set)
		set_optional(timers.ends_at,
			     clock_now_ms() + (int64_t)MIN(settings->lifetime_ms, INT64_MAX / 2));
	return timers;
}

int session_settings_read(const struct container *container, struct session_settings *settings,
			  struct error *err)
{
	*settings = (struct session_settings){};
	int result = schema_read_file(container->arena, container->dir, SESSION_FILE,
				      &session_settings_schema, settings, err);
	if (result == -ENOENT)
		return refuse(err, "container %s is not a session", container->id);
	if (result < 0)
		return fail_within(err, "session %s", container->id);
	if (settings->version != SESSION_VERSION)
		return refuse(err, "session %s was opened by another version of runcage",
			      container->id);
	if (container->record.timers.ends_at.set)
		settings->ends_at = container->record.timers.ends_at;
	return 0;
}

int session_settings_write(const struct container *container,
			   const struct session_settings *settings, struct error *err)
{
	const struct json *tree =
		schema_encode(container->arena, &session_settings_schema, settings);
	auto_close int lock = open_at(container->dir, SESSION_WAKE_LOCK, O_WRONLY | O_CREAT);
	int result = lock < 0 ? lock : json_write_file(tree, container->dir, SESSION_FILE);

	return result < 0 ? fail(err, result, "store session %s", container->id) : 0;
}
