/* The termination message: a file of the kubelet's, whose text it shows as a container's end. */
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/state/history.h"
#include "shim/task.h"

#define USUAL_DESTINATION "/dev/termination-log"
/* Where the kubelet keeps it, whatever the pod's terminationMessagePath. */
#define KUBELETS_SOURCE "*/pods/*/containers/*/*"
/* Of a longer file, the kubelet drops the beginning. */
#define MAX_MESSAGE_BYTES 4096

/* Only a file that the workload could have written itself. */
static bool is_termination_log(const struct oci_mount *mount)
{
	struct stat file;

	return mount->source && !string_list_has(&mount->options, "ro") &&
	       (text_is(mount->destination, USUAL_DESTINATION) ||
		(fnmatch(KUBELETS_SOURCE, mount->source, 0) == 0 &&
		 !strstr(mount->source, "/volume"))) &&
	       lstat(mount->source, &file) == 0 && S_ISREG(file.st_mode) && file.st_mode & S_IWOTH;
}

/* After the workload's own words, unless that would push them out, or break JSON that is parsed. */
static void add_message(struct arena *arena, const char *path, const char *message)
{
	auto_close int fd = open_at(AT_FDCWD, path, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
	auto_buffer struct buffer own = {};

	if (fd < 0 || read_all(fd, MAX_MESSAGE_BYTES, &own) < 0)
		return;
	const char *text = buffer_text(&own);
	char first = text[strspn(text, " \t\r\n")];
	if (own.size > 0 && text[own.size - 1] != '\n')
		message = arena_printf(arena, "\n%s", message);
	if (first != '{' && first != '[' && own.size + strlen(message) <= MAX_MESSAGE_BYTES)
		write_all(fd, message, strlen(message));
}

void task_tell_of_end(const struct task *task, int exit_status)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	auto_buffer struct buffer message = {};
	struct end_report report;
	struct error ignored;

	if (task_open(task, &arena, UNLOCKED, &container, &ignored) < 0)
		return;
	container_note_exit(&container, exit_status);
	if (exit_status == 0)
		return;
	set_optional(container.exit_status, exit_status);
	container_report_end(&container, &report);
	if (!report.is_news_to_engine || container_read_config(&container, &ignored) < 0)
		return;
	for_each(reason, report.reasons)
		buffer_printf(&message, "%s%s", message.size ? "\n" : "", *reason);
	for_each(mount, container.config->mounts)
		if (is_termination_log(mount))
			add_message(&arena, mount->source, buffer_text(&message));
}
