/*
 * virtiofsd takes a name such as "../x" from a guest as it comes, and leaves it to its root to keep
 * that in. It can change its root itself only as a user with far more rights than it needs. So once
 * it has loaded its libraries and opened its /proc, a process that shares its root changes that.
 */
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define FILES_SOCKET MACHINE_RUN "/files"
#define ANSWER_WITHIN_MS 30000

/* As root, it insists on each of its usual capabilities that it is not told to do without. */
static const char *lacking_capabilities(struct arena *arena)
{
	static const struct {
		int number;
		const char *name;
	} usual[] = {{CAP_CHOWN, "chown"},    {CAP_DAC_OVERRIDE, "dac_override"},
		     {CAP_FOWNER, "fowner"},  {CAP_FSETID, "fsetid"},
		     {CAP_SETGID, "setgid"},  {CAP_SETUID, "setuid"},
		     {CAP_SETFCAP, "setfcap"}};
	const char *option = "--modcaps=-mknod";

	for_each_in_array(capability, usual)
		if (!(settings.capabilities >> capability->number & 1))
			option = arena_printf(arena, "%s:-%s", option, capability->name);
	return option;
}

/* vhost-user's first question, for the features, is answered once it is ready to serve. */
static int lock_in(int connection)
{
	const uint32_t question[3] = {1, 1, 0};
	uint32_t answer[5];
	int result = write_all(connection, question, sizeof(question))
			     ?: wait_readable(connection, clock_now_ms() + ANSWER_WITHIN_MS);

	if (result == 0 && read(connection, answer, sizeof(answer)) != sizeof(answer))
		result = -EPIPE;
	return result ?: or_errno(chroot(MACHINE_JAIL)) ?: or_errno(chdir("/"));
}

/* In the process that is to become virtiofsd. The other one says on `report` how it went. */
static void leave_jailer(int listener, int connection, int report)
{
	long pid = syscall(SYS_clone, CLONE_FS | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);

	if (pid < 0)
		_exit(127);
	if (pid > 0)
		return;
	close(listener);
	write_all(report, &(int){lock_in(connection)}, sizeof(int));
	_exit(0);
}

/* Outside the jail, the folder that it shares is empty. It opens that when the guest mounts it. */
int virtiofsd_start(struct arena *arena, int console, pid_t *pid)
{
	auto_close int listener = unix_listen(FILES_SOCKET, SOCK_STREAM);
	auto_close int connection =
		listener < 0 ? listener : unix_connect(FILES_SOCKET, SOCK_STREAM);
	struct helper virtiofsd = {.fds = {{listener}, 1}, settings.capabilities};
	int ends[2], result;

	unlink(FILES_SOCKET);
	if (connection < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return connection < 0 ? connection : or_errno(-1);
	auto_close int heard = ends[0], report = ends[1];
	*array_push(arena, &virtiofsd.words) = settings.virtiofsd;
	helper_add_words(
		arena, &virtiofsd,
		arena_printf(arena,
			     "--fd=%d --shared-dir=" MACHINE_SHARE
			     " --sandbox=none --rlimit-nofile=0 "
			     "--inode-file-handles=never --xattr --killpriv-v2 --log-level=error "
			     "--migration-on-error=guest-error %s",
			     listener, lacking_capabilities(arena)));
	if ((*pid = or_errno(fork())) < 0)
		return *pid;
	if (*pid == 0) {
		leave_jailer(listener, connection, report);
		/*
		 * The guest has checked the permissions. Root's virtiofsd makes a file as its
		 * owner, and after a wake no longer hears of that user's other groups, so it has to
		 * keep its capabilities.
		 */
		prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);
		helper_execute(arena, &virtiofsd, console);
	}
	close_fd(&listener);
	close_fd(&report);
	if (read(heard, &result, sizeof(result)) != sizeof(result))
		return -ECHILD;
	return result ?: take_fd(&connection);
}
