#include "shim/streams.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"

#define READER_PATIENCE_MS 2000

static int open_input(const struct uri *uri, struct copier_ends *ends, struct error *err)
{
	struct stat status;

	if (uri->scheme != URI_FIFO || stat(uri->path, &status) < 0 || !S_ISFIFO(status.st_mode))
		return refuse(err, "the input %s is no FIFO", uri->path);
	ends->source = open_at(AT_FDCWD, uri->path, O_RDONLY | O_NONBLOCK);
	ends->stand_in = open_at(AT_FDCWD, uri->path, O_WRONLY | O_NONBLOCK);
	int result = ends->source < 0 ? ends->source : ends->stand_in;
	return result < 0 ? fail(err, result, "open the input %s", uri->path) : 0;
}

/* Clients open their side in the background. One that came after a quick exit would get nothing. */
static int open_fifo(const char *path, struct copier_ends *ends, struct error *err)
{
	const int flags = O_WRONLY | O_APPEND | O_NONBLOCK;
	int64_t deadline = clock_now_ms() + READER_PATIENCE_MS;

	while ((ends->sink = open_at(AT_FDCWD, path, flags)) == -ENXIO && clock_now_ms() < deadline)
		poll(NULL, 0, 1);
	ends->stand_in = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	if (ends->sink == -ENXIO)
		ends->sink = open_at(AT_FDCWD, path, flags);
	int result = ends->sink < 0 ? ends->sink : ends->stand_in;
	return result < 0 ? fail(err, result, "open the output %s", path) : 0;
}

static int open_file(struct arena *arena, const char *path, struct copier_ends *ends,
		     struct error *err)
{
	const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	int result = make_directories(arena_copy(arena, path, path_last(path) - path), 0755);

	if (result >= 0)
		result = ends->sink = or_errno(open(path, flags, 0644));
	return result < 0 ? fail(err, result, "open the log %s", path) : 0;
}

/* Returns the process's side: of a pipe, or /dev/null if the stream leads nowhere. */
static int open_inner_end(int stream, struct copier_ends *ends)
{
	bool is_input = stream == STDIN_FILENO;
	int pipe_ends[2];

	if ((is_input ? ends->source : ends->sink) < 0)
		return open_at(AT_FDCWD, "/dev/null", is_input ? O_RDONLY : O_WRONLY);
	if (pipe2(pipe_ends, O_CLOEXEC) < 0)
		return or_errno(-1);
	*(is_input ? &ends->sink : &ends->source) = pipe_ends[is_input];
	return pipe_ends[!is_input];
}

int streams_open(struct arena *arena, const struct stream_names *names, const char *id,
		 struct launch_io *io, struct handles *handles, struct error *err)
{
	struct uri uris[STREAM_COUNT];
	int result = 0;

	for (int i = 0; i < STREAM_COUNT; i++) {
		/* A terminal that nobody reads would fill up and block the process. */
		bool drains = names->terminal && i == STDOUT_FILENO && !*names->of[i];
		result = uri_parse(arena, drains ? "/dev/null" : names->of[i], &uris[i], err);
		if (result < 0)
			return result;
	}
	if (names->terminal)
		uris[STDERR_FILENO].scheme = URI_NONE;
	if (uris[STDIN_FILENO].scheme != URI_NONE)
		result = open_input(&uris[STDIN_FILENO], &handles->streams[STDIN_FILENO], err);
	bool has_logger = uris[STDOUT_FILENO].scheme == URI_BINARY;
	if (result >= 0 && has_logger)
		result = logger_start(arena, &uris[STDOUT_FILENO], id, handles, err);
	for (int i = STDOUT_FILENO; i < STREAM_COUNT && result >= 0 && !has_logger; i++) {
		if (uris[i].scheme == URI_FIFO)
			result = open_fifo(uris[i].path, &handles->streams[i], err);
		else if (uris[i].scheme == URI_FILE)
			result = open_file(arena, uris[i].path, &handles->streams[i], err);
		else if (uris[i].scheme == URI_BINARY)
			result = refuse(err, "a logger for the errors must take the output too");
	}

	struct copier_ends nowhere = {-1, -1, -1};
	for (int i = 0; i < STREAM_COUNT && result >= 0; i++) {
		io->streams[i] =
			open_inner_end(i, names->terminal ? &nowhere : &handles->streams[i]);
		if (io->streams[i] < 0)
			return fail(err, io->streams[i], "make the process's streams");
	}
	return result;
}

int streams_connect(struct launched_process *process, struct handles *handles, struct error *err)
{
	struct copier_ends *input = &handles->streams[STDIN_FILENO];
	struct copier_ends *output = &handles->streams[STDOUT_FILENO];

	handles->process = take_fd(&process->pidfd);
	handles->terminal = take_fd(&process->terminal);
	if (handles->terminal >= 0) {
		output->source = fcntl(handles->terminal, F_DUPFD_CLOEXEC, 0);
		input->sink = fcntl(handles->terminal, F_DUPFD_CLOEXEC, 0);
		if (output->source < 0 || input->sink < 0)
			return fail(err, -errno, "connect the terminal");
	}
	for_each_in_array(ends, handles->streams) {
		if (ends->source < 0 || ends->sink < 0) {
			close_fd(&ends->source);
			close_fd(&ends->sink);
			continue;
		}
		fcntl(ends->source, F_SETFL, O_NONBLOCK);
		fcntl(ends->sink, F_SETFL, O_NONBLOCK | fcntl(ends->sink, F_GETFL));
	}
	return 0;
}
