/* The kubelet shows what a container leaves in /dev/termination-log as the message of its end. */

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "shim/task.h"

#define TERMINATION_LOG "/dev/termination-log"

/* Only into a file that the workload could have written itself, and has not. */
void termination_message_leave(struct container *container, const char *message)
{
	if (container_read_config(container, &(struct error){}) < 0)
		return;
	for_each(mount, container->config->mounts) {
		struct stat file;

		if (!text_is(mount->destination, TERMINATION_LOG) || !mount->source ||
		    string_list_has(&mount->options, "ro") || lstat(mount->source, &file) < 0 ||
		    !S_ISREG(file.st_mode) || !(file.st_mode & S_IWOTH) || file.st_size > 0)
			continue;
		auto_close int fd = open_at(AT_FDCWD, mount->source,
					    O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
		if (fd >= 0)
			write_all(fd, message, strlen(message));
	}
}
