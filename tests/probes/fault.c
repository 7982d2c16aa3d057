/*
 * fault LOG first|all PROCESS CALL COUNT FAULT COMMAND...
 *
 * Runs a command, and logs "PROCESS CALL COUNT THIRD_ARGUMENT" for each system call of it and of
 * its forks, up to their exec. The command is process 1, and its second child 1.2; CALL is a
 * number. strace counts each process by itself, and so cannot reach a child's first calls without
 * hitting its parent's.
 *
 * At the step that is named, it logs "reached". FAULT is `kill`, `fail` for EIO, or `hold`, which
 * waits for the end of the standard input. It ends with the first process or with all of them, and
 * has the status of the first.
 */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PROCESSES 256
#define MAX_CALLS 1024
#define OWN_FAILURE 99

static struct process {
	pid_t pid;
	/* Empty until its parent has told of it. */
	char name[64];
	bool waits_for_name, is_failing;
	unsigned children, counts[MAX_CALLS];
} processes[MAX_PROCESSES];

static struct {
	const char *process, *fault;
	unsigned long call, count;
	bool reached;
} step;

static FILE *log_file;

static struct process *find(pid_t pid)
{
	for (struct process *each = processes; each < processes + MAX_PROCESSES; each++) {
		each->pid = each->pid ?: pid;
		if (each->pid == pid)
			return each;
	}
	exit(OWN_FAILURE);
}

/* On its way in, the call is skipped; on its way out, it gets its error. */
static void fail_call(pid_t pid, bool on_entry)
{
	struct user_regs_struct registers;
	struct iovec all = {&registers, sizeof(registers)};

	ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all);
#ifdef __aarch64__
	if (on_entry)
		ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL,
		       &(struct iovec){&(int){-1}, sizeof(int)});
	else
		registers.regs[0] = -EIO;
#else
	if (on_entry)
		registers.orig_rax = -1;
	else
		registers.rax = -EIO;
#endif
	ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all);
}

static void on_call(struct process *process)
{
	struct __ptrace_syscall_info info;

	if (process->is_failing)
		fail_call(process->pid, process->is_failing = false);
	if (step.reached ||
	    ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof(info), &info) < 0 ||
	    info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= MAX_CALLS)
		return;
	unsigned call = info.entry.nr, count = ++process->counts[call];
	fprintf(log_file, "%s %u %u %u\n", process->name, call, count,
		(unsigned)info.entry.args[2]);
	if (strcmp(process->name, step.process) != 0 || call != step.call || count != step.count)
		return;
	step.reached = true;
	fputs("reached\n", log_file);
	fflush(log_file);
	if (strcmp(step.fault, "kill") == 0)
		kill(process->pid, SIGKILL);
	else if (strcmp(step.fault, "fail") == 0)
		fail_call(process->pid, process->is_failing = true);
	else
		while (getchar() != EOF)
			continue;
}

static void go_on(const struct process *process, long signal)
{
	ptrace(step.reached && !process->is_failing ? PTRACE_DETACH : PTRACE_SYSCALL, process->pid,
	       0, signal);
}

static void on_fork(struct process *parent)
{
	unsigned long pid;
	char name[sizeof(parent->name)];

	if (ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid) < 0)
		return;
	struct process *child = find((pid_t)pid);
	snprintf(name, sizeof(name), "%.50s.%u", parent->name, ++parent->children);
	memcpy(child->name, name, sizeof(name));
	if (child->waits_for_name)
		go_on(child, 0);
}

static void on_stop(struct process *process, int signal, int event)
{
	if (!process->name[0] && !step.reached) {
		process->waits_for_name = true;
	} else if (event == PTRACE_EVENT_EXEC && process->name[1]) {
		ptrace(PTRACE_DETACH, process->pid, 0, 0);
	} else if (signal == (SIGTRAP | 0x80)) {
		on_call(process);
		go_on(process, 0);
	} else {
		if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE)
			on_fork(process);
		go_on(process, event ? 0 : signal);
	}
}

static pid_t start(char **command)
{
	const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
	int gate[2];
	pid_t pid = pipe(gate) < 0 ? -1 : fork();

	if (pid == 0) {
		close(gate[1]);
		if (read(gate[0], &(char){0}, 1) == 0 && close(gate[0]) == 0)
			execv(command[0], command);
		_exit(OWN_FAILURE);
	}
	if (pid < 0 || ptrace(PTRACE_SEIZE, pid, 0, options) < 0)
		exit(OWN_FAILURE);
	close(gate[1]);
	strcpy(find(pid)->name, "1");
	return pid;
}

int main(int argc, char **argv)
{
	int status, result = OWN_FAILURE;

	if (argc < 8 || !(log_file = fopen(argv[1], "we")))
		return OWN_FAILURE;
	step.process = argv[3];
	step.call = strtoul(argv[4], NULL, 10);
	step.count = strtoul(argv[5], NULL, 10);
	step.fault = argv[6];
	pid_t first = start(argv + 7);
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
		if (WIFSTOPPED(status)) {
			on_stop(find(pid), WSTOPSIG(status), status >> 16);
		} else if (pid == first) {
			result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
			if (strcmp(argv[2], "first") == 0)
				break;
		}
	}
	return result;
}
