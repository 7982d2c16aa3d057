/* The session keyring, which namespaces do not separate from the caller's. */

#include <linux/keyctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/linux/credentials.h"
#include "runtime/linux/labels.h"

/* The kernel's default for a named session keyring, plus search, so that `exec` can find it. */
#define KEYRING_PERMISSIONS 0x3f1b0000

int keyring_join(int proc, const char *name, const char *label, struct error *err)
{
	if (label && labels_set_for_keys(proc, label, err) < 0)
		return err->code;

	long keyring = syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, name);
	if (keyring == 0)
		keyring = KEY_SPEC_SESSION_KEYRING;
	if (keyring == -1 && errno != ENOSYS)
		return fail(err, -errno,
			    "make a session keyring (--no-new-keyring keeps the caller's)");
	if (keyring != -1 && syscall(SYS_keyctl, KEYCTL_SETPERM, keyring, KEYRING_PERMISSIONS) < 0)
		return fail(err, -errno, "set the permissions of the session keyring");
	return label ? labels_set_for_keys(proc, "", err) : 0;
}
