#include "runtime/monitor/audit/dry_run.h"

#include <time.h>

#include "base/path.h"
#include "runtime/linux/cgroup/stats.h"
#include "runtime/linux/host_survey.h"
#include "runtime/monitor/audit/root_writes.h"
#include "runtime/plan/plan.h"
#include "spec/tightener.h"

/* Of folders, and of connections. More are only counted. */
#define MAX_REMEMBERED 1024

struct json *dry_run_line(struct dry_run *run, const char *what)
{
	struct json *line = audit_line_begin(run->init.log, AUDIT_WOULD_DENY);

	json_add_text(&run->init.log->arena, line, "what", what);
	return line;
}

/* Whether `text` is new to the list, which then has it. */
static bool is_news(struct dry_run *run, string_list *list, const char *text)
{
	struct arena *arena = run->init.container->arena;

	if (string_list_has(list, text))
		return false;
	if (list->count == MAX_REMEMBERED) {
		run->init.log->budgets[AUDIT_WOULD_DENY].left_out++;
		return false;
	}
	*array_push(arena, list) = arena_string(arena, text);
	return true;
}

/* runcage adds its own mounts, such as the notification socket's, after the tightening. */
static void drop_own_mounts(const struct container *container, oci_mount_list *mounts)
{
	const char *folder =
		arena_printf(container->arena, "%s/%s", container->root, container->id);
	size_t kept = 0;

	for_each(mount, *mounts)
		if (!mount->source || !path_is_within(mount->source, folder))
			mounts->items[kept++] = *mount;
	mounts->count = kept;
}

static int tighten_copy(struct dry_run *run, struct error *err)
{
	const struct container *container = run->init.container;
	struct arena *arena = container->arena;
	const struct json *written = schema_encode(arena, &oci_config_schema, container->config);
	struct survey_request survey = {run->profile, &run->config, container->root};
	struct host_facts facts;

	if (schema_decode(arena, "config", &oci_config_schema, written, &run->config, err) < 0)
		return err->code;
	drop_own_mounts(container, &run->config.mounts);
	if (host_survey(arena, &survey, &facts, err) < 0)
		return err->code;
	/* A refusal is among the changes. */
	tighten_config(arena, run->profile, &facts, &run->config, &run->changes, &(struct error){});
	return 0;
}

static int build_filters(struct dry_run *run, struct error *err)
{
	struct arena *arena = run->init.container->arena;
	const struct plan_options options = {.no_new_keyring = true,
					     .grantable_capabilities = ~0ULL};
	struct allowlist_options allowlist = {&run->profile->allow_syscalls};
	struct plan plan;

	if (!run->profile->hardened)
		return 0;
	if (plan_exec(arena, &run->config, run->profile, run->config.process, &options, &plan,
		      err) < 0 ||
	    filter_from_allowlist(arena, &allowlist, &run->filter_of_calls, err) < 0)
		return err->code;
	allowlist.forbidden_modes = plan.forbidden_modes;
	return filter_from_allowlist(arena, &allowlist, &run->filter, err);
}

static bool would_be_writable(const struct dry_run *run, const char *mount, const char *path)
{
	if (string_list_has(&run->config.os.readonly_paths, mount))
		return false;
	for_each(given, run->config.mounts) {
		if (text_is(given->source, SCRATCH_SOURCE) &&
		    path_is_within(path, given->destination))
			return true;
		if (text_is(given->destination, mount) && mount_is_read_only(given, false))
			return false;
	}
	return !text_is(mount, "/") || !run->config.root.readonly;
}

static void see_change(void *context, const char *mount, const char *path, bool of_attributes)
{
	struct dry_run *run = context;
	auto_arena struct arena arena = {};

	if (would_be_writable(run, mount, path) || write_is_dispensable(path))
		return;
	struct write_place place = write_place_find(&arena, run->init.space, path, of_attributes);
	if (!is_news(run, &run->folders, text_is(mount, "/") ? place.folder : mount))
		return;
	struct json *line = dry_run_line(run, "write");
	json_add_text(&arena, line, "path", path);
	write_place_describe(&arena, run->init.space, &place, &run->started, line);
	audit_line_end(run->init.log, line);
}

int dry_run_attach(struct dry_run *run, const struct watched_init *init, struct file_watch *files,
		   struct error *err)
{
	bool is_first = !run->profile;

	run->profile = init->container->profile->unenforced;
	if (!run->profile)
		return 0;
	run->init = *init;
	files->observer = see_change;
	files->context = run;
	if (is_first) {
		run->started = files->opened;
		if (tighten_copy(run, err) < 0 || build_filters(run, err) < 0)
			return err->code;
	}
	return run->profile->hardened ? dry_run_trace_calls(run, err) : 0;
}

void dry_run_log_config(struct dry_run *run)
{
	for_each(change, run->changes) {
		struct arena *arena = &run->init.log->arena;
		struct json *line = dry_run_line(run, "config");

		json_add_text(arena, line, "field", change->field);
		json_add_text(arena, line, "asked", change->asked);
		json_add_text(arena, line, "given", change->given);
		json_add_text(arena, line, "reason", change->reason);
		json_add_bool(arena, line, "refused", change->refused);
		audit_line_end(run->init.log, line);
	}
}

static void see_network(struct dry_run *run, const char *what, const char *host, uint16_t port)
{
	auto_arena struct arena arena = {};

	if (!run->profile || run->profile->network != NETWORK_NONE ||
	    !is_news(run, &run->connections, arena_printf(&arena, "%s %u", host ?: "", port)))
		return;
	struct json *line = dry_run_line(run, what);
	if (host)
		json_add_text(&arena, line, "host", host);
	json_add_unsigned(&arena, line, "port", port);
	audit_line_end(run->init.log, line);
}

void dry_run_see_connection(struct dry_run *run, const char *host, uint16_t port)
{
	see_network(run, "connect", host, port);
}

void dry_run_see_server(struct dry_run *run, uint16_t port)
{
	/* A client may bind to any port before it connects. */
	if (port)
		see_network(run, "listen", NULL, port);
}

void dry_run_check_limits(struct dry_run *run, uint64_t largest_file)
{
	const struct oci_resources *resources = &run->config.os.resources;
	auto_arena struct arena arena = {};
	struct cgroup_stats stats;

	if (!run->profile)
		return;
	cgroup_read_stats(&arena, &run->init.container->record.cgroup,
			  CGROUP_STATS_PEAKS | CGROUP_STATS_PIDS, &stats);
	const struct {
		const char *name;
		uint64_t given, peak;
	} limits[DRY_RUN_LIMITS] = {
		{"memory", stated_limit(resources->memory.limit), stats.memory.memory.peak.value},
		/* Kernels before 6.1 keep no peak of the tasks. */
		{"pids", stated_limit(resources->pids.limit),
		 stats.pids.peak.set ? stats.pids.peak.value : stats.pids.usage.value},
		{"file_size", config_file_size_limit(&run->config), largest_file},
	};
	for_each_in_array(limit, limits) {
		uint64_t *logged = &run->peaks[limit - limits];

		if (!limit->given || limit->peak <= limit->given || limit->peak <= *logged)
			continue;
		struct json *line = dry_run_line(run, "limit");
		json_add_text(&arena, line, "limit", limit->name);
		json_add_unsigned(&arena, line, "given", limit->given);
		json_add_unsigned(&arena, line, "peak", *logged = limit->peak);
		audit_line_end(run->init.log, line);
	}
}
