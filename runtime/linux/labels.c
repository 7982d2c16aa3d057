/* SELinux labels and AppArmor profiles. */
#include <selinux/selinux.h>

#include "base/file.h"
#include "base/library.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/procfs.h"

static struct {
	LIBRARY_FUNCTION(is_selinux_enabled);
	LIBRARY_FUNCTION(security_check_context_raw);
} selinux;

static const struct library_symbol selinux_symbols[] = {
	LIBRARY_SYMBOL(selinux, is_selinux_enabled),
	LIBRARY_SYMBOL(selinux, security_check_context_raw),
};

static int check_selinux_label(const char *field, const char *label, struct error *err)
{
	if (text_is_empty(label))
		return 0;
	if (library_load("libselinux.so.1", selinux_symbols, COUNT_OF(selinux_symbols), err) < 0)
		return fail_within(err, "%s", field);
	if (selinux.is_selinux_enabled() <= 0)
		return refuse(err, "%s: SELinux is not enabled on this host", field);
	/* A caller that may not ask learns the same when the label is applied. */
	if (selinux.security_check_context_raw(label) < 0 && errno == EINVAL)
		return refuse(err, "%s: the SELinux policy has no label %s", field, label);
	return 0;
}

int labels_check(const struct oci_process *process, const char *mount_label, struct error *err)
{
	char enabled[4];

	if (check_selinux_label("linux.mountLabel", mount_label, err) < 0)
		return err->code;
	if (!process)
		return 0;
	if (!text_is_empty(process->apparmor_profile) &&
	    !text_is(process->apparmor_profile, "unconfined") &&
	    (read_value_at(AT_FDCWD, "/sys/module/apparmor/parameters/enabled", enabled,
			   sizeof(enabled)) < 0 ||
	     enabled[0] != 'Y'))
		return refuse(err, "process.apparmorProfile: AppArmor is not enabled on this host");
	return check_selinux_label("process.selinuxLabel", process->selinux_label, err);
}

/* Not libselinux's setexeccon(), which would trust whatever is at the container's /proc. */
int labels_apply(int proc, const struct oci_process *process, struct error *err)
{
	auto_arena struct arena arena = {};
	const char *label = process->selinux_label, *profile = process->apparmor_profile;
	int result = text_is_empty(label) ? 0 : procfs_write(proc, "thread-self/attr/exec", label);

	if (result < 0)
		return fail(err, result, "apply the SELinux label %s", label);
	if (text_is_empty(profile))
		return 0;
	result = procfs_write(proc, "thread-self/attr/apparmor/exec",
			      arena_printf(&arena, "exec %s", profile));
	/* Where AppArmor is off, everything is unconfined. */
	if ((result == -ENOENT || result == -EINVAL) && text_is(profile, "unconfined"))
		return 0;
	if (result == -ENOENT)
		return refuse(err, "process.apparmorProfile: no profile %s is loaded", profile);
	return result < 0 ? fail(err, result, "apply the AppArmor profile %s", profile) : 0;
}
