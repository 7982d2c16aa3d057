#include "runtime/lifecycle/notice.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"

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
	const char *text = string_map_get(&config->annotations, "org.runcage.timeout");
	uint64_t milliseconds;

	/* The tightening has refused a value that does not parse. */
	if (!text || container_is_pod_holder(id, config) || parse_duration(text, &milliseconds) < 0)
		return 0;
	return milliseconds;
}

bool container_needs_supervisor(const char *id, const struct oci_config *config,
				const struct profile *profile)
{
	return profile->audit || container_time_limit(id, config) > 0 ||
	       (profile->allow_hosts.count > 0 && !container_is_pod_holder(id, config));
}

static int exchange(const char *path, const struct notice *notice, struct error *answer)
{
	auto_close int supervisor = unix_connect(path, SOCK_SEQPACKET);
	if (supervisor < 0)
		return supervisor;

	int result = send_with_fds(supervisor, notice, sizeof(*notice), NULL, 0);
	if (result == 0)
		result = wait_readable(supervisor, clock_now_ms() + ANSWER_WITHIN_MS);
	if (result == 0)
		result = or_errno(TEMP_FAILURE_RETRY(read(supervisor, answer, sizeof(*answer))));
	return result < 0 ? result : result == sizeof(*answer) ? 0 : -ECONNRESET;
}

int container_notify(const struct container *container, enum notice_kind kind, int number,
		     const char *text, struct error *err)
{
	if (!container->record.supervised)
		return 0;

	struct notice notice = {.version = NOTICE_VERSION, .kind = kind, .number = number};
	struct error answer = {};
	char path[64];

	snprintf(notice.text, sizeof(notice.text), "%s", text ? text : "");
	snprintf(path, sizeof(path), "/proc/self/fd/%d/" SUPERVISOR_SOCKET, container->dir);
	int result = exchange(path, &notice, &answer);
	if (result < 0)
		return fail(err, result, "reach the supervisor of container %s", container->id);
	return answer.code < 0 ? fail_saying(err, answer.code, "%s", answer.message) : 0;
}
