/* Starts a program. posix_spawn() would do, if it could change the user. */
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "sandbox/guest/login.h"
#include "sandbox/guest/process.h"

#define STACK_BYTES (64 << 10)

struct child {
	const struct spawn *spawn;
	const struct login *login;
	char **variables;
	/* A pipe for an outcome, which it writes only if it fails. */
	int report;
};

static struct rlimit usual_file_limit;

void spawn_prepare(void)
{
	getrlimit(RLIMIT_NOFILE, &usual_file_limit);
	process_raise_file_limit();
}

static void set_user_variables(struct arena *arena, const struct login *login, string_list *all)
{
	const char *name = login->name ?: arena_printf(arena, "%u", login->uid);
	const char *home = text_is_empty(login->home) ? "/" : login->home;

	variables_set(arena, all, arena_printf(arena, "HOME=%s", home));
	variables_set(arena, all, arena_printf(arena, "USER=%s", name));
	variables_set(arena, all, arena_printf(arena, "LOGNAME=%s", name));
}

static char **make_variables(struct arena *arena, const struct spawn *spawn,
			     const struct login *login)
{
	string_list all = {};

	for (char **entry = environ; *entry; entry++)
		*array_push(arena, &all) = *entry;
	if (spawn->fds[1] < 0 && !getenv("TERM"))
		*array_push(arena, &all) = "TERM=xterm-256color";
	if (spawn->user)
		set_user_variables(arena, login, &all);
	for_each(entry, spawn->variables)
		variables_set(arena, &all, *entry);
	return string_list_vector(arena, &all);
}

/* As execvp(), but along the program's own PATH, and a file of no known format is not a script. */
static int execute(char *const *argv, char *const *variables)
{
	const char *folders = "/bin:/usr/bin";
	char path[PATH_MAX];
	int error = ENOENT;

	if (!*argv[0] || strchr(argv[0], '/'))
		return -or_errno(execve(argv[0], argv, variables));
	for (char *const *entry = variables; *entry; entry++)
		folders = text_after(*entry, "PATH=") ?: folders;
	for (const char *end = NULL; !end || *end; folders = end + 1) {
		end = strchrnul(folders, ':');
		if (snprintf(path, sizeof(path), "%.*s%s%s", (int)(end - folders), folders,
			     end == folders ? "" : "/", argv[0]) >= (int)sizeof(path))
			continue;
		execve(path, argv, variables);
		if (errno == EACCES)
			error = EACCES;
		else if (errno != ENOENT && errno != ENOTDIR)
			return errno;
	}
	return error;
}

static int take_descriptors(const struct child *child)
{
	const struct spawn *spawn = child->spawn;
	bool has_terminal = spawn->fds[1] < 0;

	if (setsid() < 0 || (has_terminal && ioctl(spawn->fds[0], TIOCSCTTY, 0) < 0))
		return or_errno(-1);
	for (int number = 0; number < spawn->fd_count; number++)
		if (dup2(spawn->fds[has_terminal ? 0 : number], number) < 0)
			return or_errno(-1);
	setrlimit(RLIMIT_NOFILE, &usual_file_limit);
	/* Before it is the workload's user, so that the door is never in such a process. */
	return login_can_change() ? process_close_others(spawn->fd_count, &child->report, 1) : 0;
}

static struct outcome become_program(const struct child *child)
{
	const struct spawn *spawn = child->spawn;
	int result = take_descriptors(child);
	sigset_t none;

	if (result < 0)
		return (struct outcome){OUTCOME_ENDED, -result};
	if (login_can_change() && (result = login_become(child->login)) < 0)
		return (struct outcome){result == -EPERM ? OUTCOME_ONE_USER : OUTCOME_NO_USER};
	if (spawn->folder && chdir(spawn->folder) < 0)
		return (struct outcome){OUTCOME_NO_FOLDER, errno};
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return (struct outcome){OUTCOME_ENDED, execute(spawn->argv, child->variables)};
}

static int run_child(void *context)
{
	const struct child *child = context;
	const struct outcome failure = become_program(child);

	(void)!write(child->report, &failure, sizeof(failure));
	_exit(127);
}

/* Returns OUTCOME_ENDED if a program may run as that user. */
static enum outcome_kind find_user(struct arena *arena, const char *user, struct login *login)
{
	bool is_found = login_find(arena, user, login);

	if (login_can_change())
		return is_found ? OUTCOME_ENDED : OUTCOME_NO_USER;
	return is_found && login->uid == getuid() && login->gid == getgid() ? OUTCOME_ENDED
									    : OUTCOME_ONE_USER;
}

int spawn_describe_user(const struct work *work)
{
	auto_arena struct arena arena = {};
	string_list variables = {};
	struct login login;
	enum outcome_kind failure = find_user(&arena, work->options.user, &login);

	set_user_variables(&arena, &login, &variables);
	/* Cut short, so that they fit in the pipe. */
	for_each(entry, variables)
		dprintf(work->channels[CHANNEL_OUTPUT], "%.1024s%c", *entry, '\0');
	tell_outcome(work->caller,
		     (struct outcome){failure ?: OUTCOME_READY, .ids = {login.uid, login.gid}});
	return 0;
}

pid_t spawn_program(const struct spawn *spawn, struct outcome *failure)
{
	static _Alignas(16) char stack[STACK_BYTES];
	auto_arena struct arena arena = {};
	struct login login = {};
	int ends[2];

	*failure = (struct outcome){};
	if (spawn->user || login_can_change())
		failure->kind = find_user(&arena, spawn->user, &login);
	if (failure->kind)
		return 0;
	if (pipe2(ends, O_CLOEXEC) < 0) {
		failure->start_error = errno;
		return 0;
	}
	auto_close int report = ends[0];
	struct child child = {spawn, &login, make_variables(&arena, spawn, &login), ends[1]};
	/* Sharing memory is quicker, and safe unless the child is to have fewer rights. */
	pid_t pid = clone(run_child, stack + sizeof(stack),
			  SIGCHLD | (login_can_change() ? 0 : CLONE_VM | CLONE_VFORK), &child);
	failure->start_error = pid < 0 ? errno : 0;
	close(ends[1]);
	if (pid > 0 && read(report, failure, sizeof(*failure)) != sizeof(*failure))
		return pid;
	if (pid > 0)
		waitpid(pid, NULL, 0);
	return 0;
}
