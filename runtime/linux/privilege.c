/* What the caller is on this host, and giving that up. */
#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/linux/credentials.h"

/* The kernel's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE 0xeffffffdU
#define NOBODY 65534

bool caller_is_host_root(void)
{
	struct stat status;

	return geteuid() == 0 &&
	       (stat("/proc/self/ns/user", &status) < 0 || status.st_ino == FIRST_USER_NAMESPACE);
}

/* In a user namespace that maps no such id, root is an ordinary user of the host already. */
static int become_nobody(void)
{
	if (setresgid(NOBODY, NOBODY, NOBODY) < 0)
		return errno == EINVAL ? 0 : -1;
	if (setgroups(0, NULL) < 0 && errno != EPERM)
		return -1;
	return setresuid(NOBODY, NOBODY, NOBODY) < 0 && errno != EINVAL ? -1 : 0;
}

int privileges_drop(struct error *err)
{
	if ((geteuid() == 0 && become_nobody() < 0) ||
	    credentials_set_capabilities(&(struct capability_sets){}) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail(err, -errno, "drop privileges");
	return 0;
}
