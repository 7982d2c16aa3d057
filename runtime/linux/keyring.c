/* The session keyring, which namespaces do not separate from the caller's. */

#include <linux/keyctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/linux/credentials.h"
#include "runtime/linux/procfs.h"

/* The kernel's default for a named session keyring, plus search, so that `exec` can find it. */
#define KEYRING_PERMISSIONS 0x3f1b0000

/* For the keyrings that this process makes; "" goes back to the default. */
static int set_label(int proc, const char *label, struct error *err)
{
	int result = procfs_write(proc, "thread-self/attr/keycreate", label);

	/* Not every policy lets a runtime choose; the keyring then has the runtime's own label. */
	if (result < 0 && result != -EACCES)
		return fail(err, result, "set the SELinux label of the keyring");
	return 0;
}

int keyring_join(int proc, const char *name, const char *label, struct error *err)
{
	if (label && set_label(proc, label, err) < 0)
		return err->code;

	long keyring = syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, name);
	if (keyring == 0)
		keyring = KEY_SPEC_SESSION_KEYRING;
	if (keyring == -1 && errno != ENOSYS)
		return fail(err, -errno,
			    "make a session keyring (--no-new-keyring keeps the caller's)");
	if (keyring != -1 && syscall(SYS_keyctl, KEYCTL_SETPERM, keyring, KEYRING_PERMISSIONS) < 0)
		return fail(err, -errno, "set the permissions of the session keyring");
	return label ? set_label(proc, "", err) : 0;
}
