#include "runtime/checkpoint/in_namespaces.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/process.h"

struct outcome {
	int result;
	struct error error;
};

int run_in_namespaces(int target, int flags,
		      int (*function)(const void *context, struct error *err), const void *context,
		      struct error *err)
{
	struct outcome *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int child;

	if (shared == MAP_FAILED)
		return fail(err, -errno, "enter the container's namespaces");
	pid_t pid = process_clone(CLONE_FILES, -1, &child);
	if (pid == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		shared->result = setns(target, flags) < 0 ? fail(&shared->error, -errno,
								 "enter the container's namespaces")
							  : function(context, &shared->error);
		_exit(0);
	}
	int status = pid < 0 ? pid : process_reap(child);
	int result = status != 0 ? fail(&shared->error, status, "enter the container's namespaces")
				 : shared->result;
	if (result < 0)
		*err = shared->error;
	close_fd(&child);
	munmap(shared, sizeof(*shared));
	return result;
}
