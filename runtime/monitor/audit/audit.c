#include "runtime/monitor/audit/audit.h"

#include <arpa/inet.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/path.h"
#include "runtime/linux/cgroup/stats.h"
#include "runtime/linux/credentials.h"
#include "runtime/plan/plan.h"

#define CHECK_LIMITS_EVERY_MS 1000
#define DENIALS_AT_A_TIME 1024
/* Enough for all that the queues can hold, and still an end while a workload keeps them full. */
#define ROUNDS_TO_CATCH_UP 32

static const char *const limit_names[WATCHED_LIMITS] = {"memory", "pids", "disk", "file_size"};
static const struct ip_range loopback_v4 = {{AF_INET, {127}}, 8};
static const struct ip_range loopback_v6 = {{AF_INET6, {}}, 127};
static const struct ip_range linked_v4 = {{AF_INET, {100, 64}}, 10};
static const struct ip_range mapped_v4 = {{AF_INET6, {[10] = 0xff, 0xff}}, 96};

void audit_execution(struct audit_log *log, const struct execution *execution)
{
	struct json *line = audit_line_begin(log, AUDIT_EXEC);

	json_add_list(&log->arena, line, "argv", &execution->arguments);
	json_add_text(&log->arena, line, "name", execution->name);
	if (execution->truncated)
		json_add_bool(&log->arena, line, "truncated", true);
	audit_line_end(log, line);
}

/* NULL for the container's own servers, and for what the relay takes and reports itself. */
static const char *name_refused_nearby(struct audit *audit, const struct ip_address *address,
				       uint16_t port, bool datagram)
{
	uint32_t number;

	memcpy(&number, address->bytes, sizeof(number));
	/* The relay reported the name before it gave out the address. */
	if (!egress_helper_name(audit->egress, ntohl(number)))
		egress_helper_advance(audit->egress);
	const char *name = egress_helper_name(audit->egress, ntohl(number));
	bool carried = name && !datagram && egress_allows(&audit->egress->rules, name, port);
	return carried ? NULL : name;
}

/* The relay's addresses are on the loopback, or else on a link. */
static bool is_near(const struct container *container, const struct ip_address *address)
{
	bool has_link = container_tier(container)->links_to_relay &&
			container->profile->allow_hosts.count > 0;

	return ip_range_has(&loopback_v4, address) ||
	       (has_link && ip_range_has(&linked_v4, address));
}

void audit_destination(struct audit *audit, struct ip_address address, uint16_t port, bool datagram)
{
	char text[INET6_ADDRSTRLEN];
	struct audited_connection connection = {text, port, !audit->container->record.loopback_only,
						datagram};

	if (ip_range_has(&mapped_v4, &address)) {
		address.family = AF_INET;
		memmove(address.bytes, address.bytes + 12, 4);
	}
	inet_ntop(address.family, address.bytes, text, sizeof(text));
	connection.reason = connection.allowed ? NULL : "the container has no route out";
	if (is_near(audit->container, &address)) {
		connection.host = name_refused_nearby(audit, &address, port, datagram);
		connection.reason = datagram ? "only TCP is carried" : "the port is not allowed";
	}
	/* libc connects to port 0 to sort addresses, and the unspecified address is loopback. */
	if (!connection.host || !port || text_is(text, "0.0.0.0") ||
	    ip_range_has(&loopback_v6, &address))
		return;
	audit_log_connection(&audit->log, &connection);
	dry_run_see_connection(&audit->dry_run, connection.host, port);
}

static void count_lost(struct audit *audit, enum audit_event event, uint64_t total)
{
	audit->log.budgets[event].left_out += total - audit->lost[event];
	audit->lost[event] = total;
}

static void check_counters(struct audit *audit)
{
	const struct container *container = audit->container;
	auto_arena struct arena arena = {};
	struct cgroup_stats stats;

	cgroup_read_stats(&arena, &container->record.cgroup, CGROUP_STATS_LIMIT_HITS, &stats);
	const uint64_t hits[WATCHED_LIMITS] = {
		[WATCHED_MEMORY] = stats.memory.oom_kills.value,
		[WATCHED_PIDS] = stats.pids.limit_hits.value,
		[WATCHED_DISK] = writable_space_is_full(&audit->space),
		[WATCHED_FILE_SIZE] =
			audit->files.largest > 0 &&
			audit->files.largest >= config_file_size_limit(container->config),
	};
	for (int limit = 0; limit < WATCHED_LIMITS; limit++) {
		if (hits[limit] > audit->limit_hits[limit]) {
			audit_log_simple(&audit->log, AUDIT_LIMIT, "limit", limit_names[limit]);
			audit->limit_logged[limit] = true;
		}
		audit->limit_hits[limit] = hits[limit];
	}
	count_lost(audit, AUDIT_EXEC, bpf_trace_lost(&audit->executions));
	count_lost(audit, AUDIT_CONNECT, bpf_trace_lost(&audit->destinations));
	count_lost(audit, AUDIT_SYSCALL_DENIED, bpf_trace_lost(&audit->denials.trace));
	count_lost(audit, AUDIT_WRITE_DENIED, bpf_trace_lost(&audit->refusals.writes));
	count_lost(audit, AUDIT_CAPABILITY_DENIED, bpf_trace_lost(&audit->refusals.capabilities));
	count_lost(audit, AUDIT_WOULD_DENY, bpf_trace_lost(&audit->dry_run.calls));
	dry_run_check_limits(&audit->dry_run, audit->files.largest);
	audit->check_at = clock_now_ms() + CHECK_LIMITS_EVERY_MS;
}

static bool is_attached(const struct audit *audit)
{
	return audit->files.inotify >= 0;
}

static bool take_events(struct audit *audit)
{
	bool more = tracer_advance(audit);
	const char *denied;

	for (int i = 0; i < DENIALS_AT_A_TIME && (denied = denial_watch_next(&audit->denials)); i++)
		audit_log_simple(&audit->log, AUDIT_SYSCALL_DENIED, "syscall", denied);
	listeners_advance(audit);
	more |= reported_advance(audit);
	more |= refusal_watch_advance(&audit->refusals);
	more |= dry_run_advance(&audit->dry_run);
	return file_watch_advance(&audit->files) || more;
}

void audit_advance(struct audit *audit)
{
	if (!is_attached(audit))
		return;
	take_events(audit);
	if (clock_timeout(audit->check_at) == 0)
		check_counters(audit);
}

void audit_catch_up(struct audit *audit)
{
	if (is_attached(audit))
		reported_catch_up(audit);
	for (int i = 0; i < ROUNDS_TO_CATCH_UP && is_attached(audit) && take_events(audit); i++)
		continue;
}

int64_t audit_list_descriptors(const struct audit *audit, int fds[AUDIT_DESCRIPTORS])
{
	const int all[AUDIT_DESCRIPTORS] = {audit->executions.ring.fd,
					    audit->destinations.ring.fd,
					    audit->denials.fd,
					    audit->files.inotify,
					    audit->files.root.fanotify,
					    audit->listeners,
					    audit->reader.socket,
					    audit->refusals.writes.ring.fd,
					    audit->refusals.capabilities.ring.fd,
					    audit->dry_run.calls.ring.fd};

	for (int i = 0; i < AUDIT_DESCRIPTORS; i++)
		fds[i] = is_attached(audit) ? all[i] : -1;
	return !is_attached(audit) ? NO_DEADLINE : audit->files.to_list ? 0 : audit->check_at;
}

/* Then the cgroup's processes are not the workload's, and the host's kernel has nothing to tell. */
static bool is_reported(const struct audit *audit)
{
	return container_tier(audit->container)->report_activity;
}

static int watch_denials(struct audit *audit, pid_t init, struct error *err)
{
	const struct container *container = audit->container;
	const struct oci_config *config = container->config;
	const struct plan_options options = {.no_new_keyring = true,
					     .grantable_capabilities = ~0ULL};
	struct plan plan;

	if (!container->profile->hardened || !config->process)
		return 0;
	if (plan_exec(container->arena, config, container->profile, config->process, &options,
		      &plan, err) < 0)
		return err->code;
	if (is_reported(audit))
		return allowlist_of_plan(container->arena, &plan, &audit->denials.filter, err);
	return denial_watch_open(container->arena, init, &plan, &audit->denials, err);
}

static int watch_files(struct audit *audit, struct error *err)
{
	return file_watch_open(&audit->files, &audit->space, container_tier(audit->container),
			       &audit->log, err);
}

static int watch_init(struct audit *audit, pid_t init, struct error *err)
{
	const struct watched_init watched = {audit->container, init, &audit->space, &audit->log};

	audit->check_at = clock_now_ms() + CHECK_LIMITS_EVERY_MS;
	audit->lost[AUDIT_SYSCALL_DENIED] = audit->lost[AUDIT_WRITE_DENIED] = 0;
	audit->lost[AUDIT_CAPABILITY_DENIED] = audit->lost[AUDIT_WOULD_DENY] = 0;
	audit->refusals.init = watched;
	if (audit->listeners >= 0)
		return watch_files(audit, err);
	if (is_reported(audit))
		return watch_denials(audit, init, err) ?: watch_files(audit, err);
	return watch_denials(audit, init, err)
		?: refusal_watch_open(&audit->refusals, err)
		?: watch_files(audit, err)
		?: dry_run_attach(&audit->dry_run, &watched, &audit->files, err);
}

static int open_space(struct audit *audit, pid_t init, struct error *err)
{
	const struct record *record = &audit->container->record;

	return writable_space_open(init, container_tier(audit->container)->root,
				   record_leases_root(record), &audit->space, err);
}

static int open_log(struct audit *audit, struct error *err)
{
	const struct container *container = audit->container;
	const char *path = container->profile->audit;
	pid_t init = container->record.init.pid;

	if (open_space(audit, init, err) < 0 ||
	    reach_check_container(path, init, &audit->space, err) < 0 ||
	    audit_log_open(&audit->log, path, container->id, err) < 0)
		return err->code;
	audit_log_name_pod(&audit->log, &container->config->annotations);
	return watch_init(audit, init, err);
}

int audit_open(struct audit *audit, const struct container *container, struct egress_helper *egress,
	       struct error *err)
{
	pthread_t thread;

	*audit = (struct audit){container,
				egress,
				.log.fd = -1,
				.executions = NO_BPF_TRACE,
				.destinations = NO_BPF_TRACE,
				.listeners = -1,
				.reader = NO_WORKER,
				.files = NO_FILE_WATCH,
				.denials = NO_DENIAL_WATCH,
				.refusals = NO_REFUSAL_WATCH,
				.dry_run = NO_DRY_RUN};
	if (!container->profile->audit)
		return 0;
	if (is_reported(audit))
		return open_log(audit, err) ?: reported_open(audit, err);
	if (container_tier(container)->has_own_kernel)
		return tier_refuse(container_tier(container), "audit", err);
	if (container->listener > 0)
		return audit_listen(audit, container->listener, err) ?: open_log(audit, err);
	if (!caller_is_host_root())
		return refuse(err, "without root, an audit log needs a hardened profile%s",
			      container->profile->unenforced ? " that is enforced" : "");
	if (!cgroup_find_v2(&container->record.cgroup))
		return refuse(err, "an audit log needs cgroup v2 mounted, alone or beside v1");

	/* The kernel takes about as long to check the tracer's programs as all the rest takes. */
	int result = -pthread_create(&thread, NULL, tracer_open, audit);
	if (result < 0)
		return fail(err, result, "start the audit");
	result = open_log(audit, err);
	pthread_join(thread, NULL);
	if (result < 0 || audit->tracer_failure.code == 0)
		return result;
	*err = audit->tracer_failure;
	return err->code;
}

void audit_conclude(struct audit *audit)
{
	if (!is_attached(audit))
		return;
	audit_catch_up(audit);
	file_watch_finish(&audit->files);
	check_counters(audit);
	audit_log_summarize(&audit->log);
}

void audit_detach(struct audit *audit)
{
	file_watch_close(&audit->files);
	writable_space_close(&audit->space);
	denial_watch_close(&audit->denials);
	refusal_watch_close(&audit->refusals);
	bpf_trace_close(&audit->dry_run.calls);
}

int audit_reattach(struct audit *audit, pid_t init, struct error *err)
{
	char dropped;

	if (!audit->container->profile->audit)
		return 0;
	audit_detach(audit);
	/* With the workload on disk, whatever ran in its cgroup was CRIU. */
	while (bpf_ring_take(&audit->executions.ring, &dropped, 1) ||
	       bpf_ring_take(&audit->destinations.ring, &dropped, 1))
		continue;
	return open_space(audit, init, err) ?: watch_init(audit, init, err);
}

void audit_expect(struct audit *audit, const string_list *arguments)
{
	if (arguments->count > 0)
		audit_execution(&audit->log,
				&(struct execution){path_last(arguments->items[0]), *arguments});
}

/* Without the hooks, whose environment may hold secrets. */
static struct json *encode_rules(struct arena *arena, const struct profile *profile)
{
	struct profile rules = *(profile->unenforced ?: profile);

	rules.hooks = (struct oci_hooks){};
	return schema_encode(arena, &stored_profile_schema, &rules);
}

void audit_start(struct audit *audit)
{
	const struct profile *profile = audit->container->profile;
	struct audit_log *log = &audit->log;
	struct json *line = audit_line_begin(log, AUDIT_START);

	json_add_unsigned(&log->arena, line, "version", AUDIT_VERSION);
	json_add_text(&log->arena, line, "profile", profile->name);
	json_add_text(&log->arena, line, "bundle", audit->container->record.bundle);
	json_add_bool(&log->arena, line, "enforced", !profile->unenforced);
	json_attach(line, "rules", encode_rules(&log->arena, profile));
	audit_line_end(log, line);
	dry_run_log_config(&audit->dry_run);
	if (audit->listeners >= 0 && audit->container->config->process)
		audit_expect(audit, &audit->container->config->process->args);
}

void audit_limit(struct audit *audit, const char *name)
{
	if (is_attached(audit))
		check_counters(audit);
	for (int limit = 0; limit < WATCHED_LIMITS; limit++)
		if (text_is(name, limit_names[limit]) && audit->limit_logged[limit]) {
			audit->limit_logged[limit] = false;
			return;
		}
	audit_log_simple(&audit->log, AUDIT_LIMIT, "limit", name);
}

void audit_exit(struct audit_log *log, int status, const char *reason)
{
	struct json *line = audit_line_begin(log, AUDIT_EXITED);

	if (status >= 0)
		json_add_signed(&log->arena, line, "exit_code", status);
	else
		json_add(&log->arena, line, "exit_code", JSON_NULL);
	if (reason)
		json_add_text(&log->arena, line, "reason", reason);
	audit_line_end(log, line);
}
