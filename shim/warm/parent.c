/* An init that shares its memory is the zygote's child, so the shim hears of its end from that. */
#include "base/file.h"
#include "runtime/checkpoint/memory/zygote.h"
#include "shim/task.h"

static void on_orphans_end(void *context)
{
	struct task *task = context;
	int status = process_exit_status(task->warm.parent.fd, &task->warm.init);

	watch_close(&task->warm.parent);
	tasks_note_exit(task->init->pid, status < 0 ? KILLED_STATUS : status);
}

static void on_answer(void *context)
{
	struct task *task = context;
	int status = zygote_read_exit(task->warm.parent.fd);

	watch_close(&task->warm.parent);
	if (status >= 0) {
		tasks_note_exit(task->init->pid, status);
		return;
	}
	/* The zygote was killed. */
	task->warm.parent =
		(struct watch){fcntl(task->init->pidfd, F_DUPFD_CLOEXEC, 0), on_orphans_end, task};
	watch_for(&task->warm.parent, POLLIN);
}

void warm_await_exit(struct task *task, int link)
{
	process_identify(task->init->pid, &task->warm.init);
	task->warm.parent = (struct watch){link, on_answer, task};
	watch_for(&task->warm.parent, POLLIN);
}

void warm_stop(struct task *task)
{
	timer_stop(&task->warm.timer);
	watch_close(&task->warm.parent);
}
