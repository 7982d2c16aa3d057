#include "runtime/state/notice.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "runtime/linux/credentials.h"

/* Generous: after a restore, the answer waits for a walk of the writable folders. */
#define ANSWER_WITHIN_MS 60000

bool container_is_pod_holder(const char *id, const struct oci_config *config)
{
	const string_map *annotations = &config->annotations;

	/* An image can bring annotations along, but cannot know the id. */
	return text_is(string_map_get(annotations, "io.kubernetes.cri.sandbox-id"), id) ||
	       text_is(string_map_get(annotations, "io.kubernetes.cri-o.SandboxID"), id);
}

uint64_t container_time_limit(const char *id, const struct oci_config *config)
{
	return container_is_pod_holder(id, config) ? 0 : config_timeout_ms(config);
}

bool container_has_egress(const char *id, const struct oci_config *config,
			  const struct profile *profile)
{
	return profile->allow_hosts.count > 0 && !container_is_pod_holder(id, config);
}

bool container_needs_monitor(const char *id, const struct oci_config *config,
			     const struct profile *profile)
{
	return profile->audit || container_time_limit(id, config) > 0 ||
	       container_has_egress(id, config, profile);
}

static int notify(const struct container *container, struct notice notice, int fd,
		  struct error *err)
{
	struct error answer = {};
	char path[64];

	notice.version = NOTICE_VERSION;
	snprintf(path, sizeof(path), "/proc/self/fd/%d/" MONITOR_SOCKET, container->dir);
	auto_close int monitor = unix_connect(path, SOCK_SEQPACKET);
	int result = monitor < 0 ? monitor
				 : send_with_fds(monitor, &notice, sizeof(notice), &fd, fd >= 0);
	if (result == 0)
		result = wait_readable(monitor, clock_now_ms() + ANSWER_WITHIN_MS);
	if (result == 0)
		result = or_errno(TEMP_FAILURE_RETRY(read(monitor, &answer, sizeof(answer))));
	if (result != sizeof(answer))
		return fail(err, result < 0 ? result : -ECONNRESET,
			    "reach the monitor of container %s", container->id);
	return answer.code < 0 ? fail_saying(err, answer.code, "%s", answer.message) : 0;
}

int container_notify(const struct container *container, enum notice_kind kind, int number,
		     const char *text, struct error *err)
{
	struct notice notice = {.kind = kind, .number = number};

	if (!container->record.monitored)
		return 0;
	snprintf(notice.text, sizeof(notice.text), "%s", text ? text : "");
	return notify(container, notice, -1, err);
}

struct json *container_denied_hosts(const struct container *container, int64_t since_us)
{
	struct notice notice = {.kind = NOTICE_DENIED_HOSTS};
	struct json *list = NULL;
	struct error ignored;

	if (!container_has_egress(container->id, container->config, container->profile))
		return NULL;
	auto_close int file = memfd_create("denied hosts", MFD_CLOEXEC);
	snprintf(notice.text, sizeof(notice.text), "%" PRId64, since_us);
	/* The monitor of an earlier release leaves it empty. */
	if (file < 0 || notify(container, notice, file, &ignored) < 0 ||
	    lseek(file, 0, SEEK_SET) < 0 ||
	    json_read_fd(container->arena, "denied hosts", file, &list, &ignored) < 0)
		return NULL;
	return list;
}

int container_notify_exec(const struct container *container, const string_list *arguments,
			  struct error *err)
{
	bool is_traced = caller_is_host_root() && !container_tier(container)->report_activity;

	if (!container->profile->audit || is_traced)
		return container_notify(container, NOTICE_EXEC, 0, NULL, err);

	const struct json *list = schema_encode(container->arena, &schema_string_list, arguments);
	auto_close int file = or_errno(memfd_create("arguments", MFD_CLOEXEC));
	int result = file < 0 ? file : json_write_fd(list, JSON_COMPACT, file);
	if (result < 0 || lseek(file, 0, SEEK_SET) < 0)
		return fail(err, result, "hand the arguments to the audit");
	return notify(container, (struct notice){.kind = NOTICE_EXEC}, file, err);
}

int container_notify_listener(const struct container *container, int listener, struct error *err)
{
	return notify(container, (struct notice){.kind = NOTICE_LISTENER}, listener, err);
}
