#include "runtime/linux/privilege.h"

#include <sys/stat.h>
#include <unistd.h>

/* The kernel's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE 0xeffffffdU

bool caller_is_in_user_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE;
}

bool caller_is_host_root(void)
{
	return geteuid() == 0 && !caller_is_in_user_namespace();
}
