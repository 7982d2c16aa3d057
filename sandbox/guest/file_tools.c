/* Starts the file tool on a stream, and ends those that are left before a dump. */
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "sandbox/guest/folder.h"
#include "sandbox/guest/process.h"
#include "sandbox/root/root.h"
#include "sandbox/stream/file_packets.h"
#include "sandbox/stream/packet.h"

#define MAX_TOOLS 256
/* To remove a draft. A quarter of what container_knock() waits. */
#define GRACE_MS 500

/* A free place has 0. */
static pid_t tools[MAX_TOOLS];

static int start(int socket, const struct buffer *text, pid_t *place)
{
	static char *const argv[] = {SANDBOX_INIT, FILE_TOOL, NULL};
	auto_close int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	const int fds[] = {socket, socket, null};
	auto_arena struct arena arena = {};
	struct request_options options;
	struct outcome failure;

	if (!request_options_read(&arena, text, &options))
		return -EINVAL;
	folder_find(true);
	*place = spawn_program(&(struct spawn){argv, fds, 3, .user = options.user}, &failure);
	if (*place)
		return 0;
	return failure.kind == OUTCOME_NO_USER ? -ENOKEY : -(failure.start_error ?: EPERM);
}

void file_tool_start(int socket, const struct buffer *text)
{
	pid_t *place = NULL;

	for_each_in_array(tool, tools)
		place = *tool ? place : tool;
	int result = place ? start(socket, text, place) : -EAGAIN;
	if (result < 0)
		packet_send(socket, &(struct packet){result}, NULL);
	close(socket);
}

void file_tools_forget_ended(void)
{
	for_each_in_array(tool, tools)
		if (*tool && kill(*tool, 0) < 0)
			*tool = 0;
}

void file_tools_end(void)
{
	const int64_t deadline = clock_now_ms() + GRACE_MS;

	for_each_in_array(tool, tools)
		if (*tool)
			kill(*tool, SIGTERM);
	for_each_in_array(tool, tools) {
		while (*tool && clock_now_ms() < deadline) {
			if (waitpid(*tool, NULL, WNOHANG) != 0)
				*tool = 0;
			else
				usleep(200);
		}
		if (*tool)
			kill(*tool, SIGKILL);
	}
}
