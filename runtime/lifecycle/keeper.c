#include "runtime/lifecycle/keeper.h"

#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"

/* Where no other runcage runs, the code that the job has used would count as the keeper's own. */
static int drop_clean_pages(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size, (void)context;
	for (const ElfW(Phdr) *part = object->dlpi_phdr;
	     part < object->dlpi_phdr + object->dlpi_phnum; part++)
		if (part->p_type == PT_LOAD && !(part->p_flags & PF_W))
			syscall(SYS_madvise, object->dlpi_addr + part->p_vaddr, part->p_memsz,
				MADV_DONTNEED);
	return 0;
}

static _Noreturn void keep(const struct keeper *keeper, int report)
{
	struct error outcome = {};
	fd_array kept = {};
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "runcage-keeper");
	int result = keeper->job(keeper->context, &kept, &outcome);
	outcome.code = result < 0 ? result : 0;

	/* This also lets go of the container's lock, and of pipes that an engine reads. */
	*array_push(keeper->arena, &kept) = report;
	process_close_others(0, kept.items, kept.count);
	bool stays = result >= 0 && keeper->stay && chdir("/") == 0;
	arena_release(keeper->arena);
	malloc_trim(0);
	dl_iterate_phdr(drop_clean_pages, NULL);
	write_all(report, &outcome, sizeof(outcome));
	close(report);
	if (stays)
		keeper->stay(keeper->context);
	_exit(0);
}

int keeper_run(const struct keeper *keeper, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, -errno, "start a keeper");
	auto_close int outcome = ends[0];
	auto_close int report = ends[1];
	pid_t middle = fork();
	if (middle < 0)
		return fail(err, -errno, "start a keeper");
	if (middle == 0) {
		if (setsid() >= 0 && fork() == 0)
			keep(keeper, report);
		_exit(0);
	}
	close_fd(&report);
	TEMP_FAILURE_RETRY(waitpid(middle, NULL, 0));
	if (TEMP_FAILURE_RETRY(read(outcome, err, sizeof(*err))) != sizeof(*err))
		return fail_saying(err, -ECHILD,
				   "the process that drives CRIU was killed, or did not start");
	return err->code;
}
