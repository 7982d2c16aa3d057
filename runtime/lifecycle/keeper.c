/* The keeper's own process. */
#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>

#include "base/detach.h"
#include "base/file.h"
#include "runtime/lifecycle/shared.h"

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
	int result = keeper->job(keeper->context, &kept, &outcome);
	outcome.code = result < 0 ? result : 0;

	*array_push(keeper->arena, &kept) = report;
	/* Whatever fails here, what it holds is not to be lost. */
	detach_let_go(kept.items, kept.count);
	arena_release(keeper->arena);
	malloc_trim(0);
	/* Another thread of the caller may have held the loader's lock at the fork. */
	if (__libc_single_threaded)
		dl_iterate_phdr(drop_clean_pages, NULL);
	write_all(report, &outcome, sizeof(outcome));
	close(report);
	if (result >= 0 && keeper->stay)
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
	int result = detach_fork("runcage-keeper", -1);
	if (result == 0)
		keep(keeper, report);
	if (result < 0)
		return fail(err, result, "start a keeper");
	close_fd(&report);
	if (TEMP_FAILURE_RETRY(read(outcome, err, sizeof(*err))) != sizeof(*err))
		return fail_saying(err, -ECHILD,
				   "the process that drives CRIU was killed, or did not start");
	return err->code;
}
