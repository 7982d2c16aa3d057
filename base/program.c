#include "base/program.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#define KEPT_OUTPUT 600
#define BUNDLED_FOLDER "../libexec/runcage/bundled"

/* With its last slash. Empty if /proc does not tell. */
static const char *own_folder(struct arena *arena)
{
	char program[PATH_MAX] = "";

	(void)!readlink("/proc/self/exe", program, sizeof(program) - 1);
	return arena_copy(arena, program, path_last(program) - program);
}

char *program_search_path(struct arena *arena)
{
	const char *path = getenv("PATH"), *own = own_folder(arena);
	const char *bundled =
		*own ? path_resolve(arena, arena_printf(arena, "%s" BUNDLED_FOLDER, own)) : NULL;

	return arena_printf(arena, "%s%s%s:" SYSTEM_PATH, bundled ?: "", bundled ? ":" : "",
			    text_is_empty(path) ? "/usr/sbin" : path);
}

const char *program_find(struct arena *arena, const char *name)
{
	if (strchr(name, '/'))
		return access(name, X_OK) == 0 ? path_resolve(arena, name) : NULL;
	char *folders = program_search_path(arena);
	for (const char *folder; (folder = strsep(&folders, ":"));) {
		const char *path = arena_printf(arena, "%s/%s", folder, name);
		if (folder[0] == '/' && access(path, X_OK) == 0)
			return path;
	}
	return NULL;
}

int companion_find(struct arena *arena, const char *name, const char **path, struct error *err)
{
	const char *own = own_folder(arena);
	const char *installed = arena_printf(arena, "%s../libexec/runcage/", own);
	/* The first release's init may still lie beside the folder init/, for its sessions. */
	const char *places[] = {own, arena_printf(arena, "%sinit/", installed), installed,
				PKGLIBEXECDIR "/init/", PKGLIBEXECDIR "/"};

	for_each_in_array(place, places) {
		if (**place != '/')
			continue;
		*path = path_resolve(arena, arena_printf(arena, "%s%s", *place, name));
		if (*path && access(*path, X_OK) == 0)
			return 0;
	}
	return fail(err, -errno, "find " PKGLIBEXECDIR "/%s", name);
}

/* A file, not a pipe: the program need not read it, and we need not wait while it does. */
static int open_input(const struct buffer *input)
{
	auto_close int file = or_errno(memfd_create("input", MFD_CLOEXEC));
	int result = file < 0 || !input ? file : write_all(file, input->bytes, input->size);

	if (result >= 0)
		result = or_errno(lseek(file, 0, SEEK_SET));
	return result < 0 ? result : take_fd(&file);
}

static _Noreturn void become(const struct program *program, int input, int output)
{
	struct arena arena = {};
	const string_list name = {(const char **)&program->path, 1};
	char **args = string_list_vector(&arena, program->args.count ? &program->args : &name);
	char **env = program->env ? string_list_vector(&arena, program->env) : environ;

	process_reset_signals();
	if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
	    process_set_streams((int[]){input, output, output}) == 0 &&
	    process_close_others(3, NULL, 0) == 0 &&
	    (!program->directory || chdir(program->directory) == 0))
		(program->search_path ? execvpe : execve)(program->path, args, env);
	dprintf(STDERR_FILENO, "%s", strerror(errno));
	_exit(127);
}

static bool keep_tail(int output, struct buffer *tail)
{
	ssize_t count = read(output, buffer_reserve(tail, PIPE_BUF), PIPE_BUF);

	if (count > 0)
		buffer_commit(tail, count);
	if (tail->size > KEPT_OUTPUT)
		buffer_consume(tail, tail->size - KEPT_OUTPUT);
	return count > 0;
}

/* Waits for the program, not for its output: a daemon that it starts may hold that for ever. */
static int watch(const struct program *program, int pidfd, int output, struct buffer *tail)
{
	auto_close int interrupts = program->interruptible ? process_watch_interrupts() : -1;
	struct pollfd watched[] = {{pidfd, POLLIN},
				   {output, POLLIN},
				   {interrupts, POLLIN},
				   {program->subject > 0 ? program->subject : -1, POLLIN}};

	while (!watched[0].revents) {
		int timeout = clock_timeout(program->deadline);
		if (timeout == 0)
			return -ETIMEDOUT;
		if (watched[2].revents || watched[3].revents)
			return -ECANCELED;
		if (poll(watched, COUNT_OF(watched), timeout) < 0 && errno != EINTR)
			return or_errno(-1);
		if (watched[1].revents && !keep_tail(output, tail))
			watched[1].fd = -1;
	}
	for (int i = 0; i < 16 && wait_readable(output, 0) == 0 && keep_tail(output, tail); i++)
		continue;
	return 0;
}

static const char *as_one_line(struct buffer *tail)
{
	while (tail->size > 0 && strchr(" \t\r\n", tail->bytes[tail->size - 1]))
		tail->bytes[--tail->size] = '\0';
	for (size_t i = 0; i < tail->size; i++)
		if (tail->bytes[i] == '\n' || tail->bytes[i] == '\0')
			tail->bytes[i] = ' ';
	return tail->size ? tail->bytes : "no output";
}

static int supervise(const struct program *program, pid_t pid, int output, struct error *err)
{
	auto_buffer struct buffer tail = {};
	auto_close int pidfd = process_open_pid(pid);
	int result = pidfd < 0 ? pidfd : watch(program, pidfd, output, &tail), status = 0;

	if (result < 0 && kill(-pid, SIGKILL) < 0)
		kill(pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 && result == 0)
		result = or_errno(-1);
	if (result == -ETIMEDOUT || result == -ECANCELED)
		return fail_saying(err, result, "%s: %s",
				   result == -ETIMEDOUT ? "timed out" : "interrupted",
				   as_one_line(&tail));
	if (result < 0)
		return fail(err, result, "wait for it");
	if (WIFSIGNALED(status))
		return fail_saying(err, -ECHILD, "killed by signal %d: %s", WTERMSIG(status),
				   as_one_line(&tail));
	if (WEXITSTATUS(status) != 0)
		return fail_saying(err, -ECHILD, "exit status %d: %s", WEXITSTATUS(status),
				   as_one_line(&tail));
	return 0;
}

int program_run(const struct program *program, struct error *err)
{
	auto_close int input = open_input(program->input);
	int ends[2];

	if (input < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, input < 0 ? input : -errno, "make its streams");
	auto_close int output = ends[0], its_output = ends[1];

	/* Not clone3(), which a container's filter turns away. */
	pid_t pid = fork();
	if (pid < 0)
		return fail(err, -errno, "start it");
	if (pid == 0)
		become(program, input, its_output);
	close_fd(&its_output);
	return supervise(program, pid, output, err);
}

pid_t program_spawn(const char *path, char *const *args, char *const *env, const int *fds,
		    int count, short spawn_flags)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int above = count;
	pid_t pid;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes,
				 spawn_flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawn_file_actions_init(&actions);
	/* Out of the way first, since one may be where another is to go. */
	for (int i = 0; i < count; i++)
		above = MAX(above, fds[i] + 1);
	for (int i = 0; i < count; i++)
		posix_spawn_file_actions_adddup2(&actions, fds[i], above + i);
	for (int i = 0; i < count; i++)
		posix_spawn_file_actions_adddup2(&actions, above + i, i);
	posix_spawn_file_actions_addclosefrom_np(&actions, count);
	int error = posix_spawnp(&pid, path, &actions, &attributes, args, env);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error ? -error : pid;
}
