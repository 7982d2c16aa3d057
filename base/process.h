/* Processes, named by a pidfd or by pid and start time together. Failures are negative errnos. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Names one process for as long as the machine is up, even after its pid is used again. */
struct process_identity {
	pid_t pid;
	uint64_t start_time;
};

int process_identify(pid_t pid, struct process_identity *identity);

/* Reads "PID START_TIME", and says whether that process is known to have ended. */
bool process_named_has_ended(const char *text, char **rest);

/* Tells this boot from all others. After a failure, `id` is empty. */
#define BOOT_ID_SIZE 40
int read_boot_id(char id[BOOT_ID_SIZE]);

/* A pidfd, or -ESRCH if that process has ended. */
int process_open(const struct process_identity *identity);

/* Only for a pid that cannot have been used again, such as an unreaped child's. */
int process_open_pid(pid_t pid);

int process_signal(int pidfd, int signal);
bool process_has_ended(int pidfd);

/* Returns a copy of the descriptor `number` of that process. */
int process_take_fd(int pidfd, int number);

/* An O_PATH descriptor of its root, or of the folder `beneath` that, which is "" or absolute. */
int process_open_root(pid_t pid, const char *beneath);

/* What a shell makes of the status of wait(): 128+N after signal N. */
int process_shell_status(int wait_status);

/* Reaps a child, and returns that status. */
int process_reap(int pidfd);

/* Kills and reaps a child, and closes its pidfd, unless that is negative. */
void process_dismiss(int *pidfd);
#define auto_dismiss __attribute__((cleanup(process_dismiss), unused))

/* The same status of an ended process that is not a child. Before Linux 6.15, only of a zombie. */
int process_exit_status(int pidfd, const struct process_identity *identity);

/*
 * Like fork(), with CLONE_NEW flags and a pidfd. Unless `cgroup` is -1, the child starts in it.
 * Safe in a process with threads, but for CLONE_PARENT, which is for a process that has none.
 */
pid_t process_clone(uint64_t flags, int cgroup, int *pidfd);

/* Gives a new program the signal mask and dispositions that it expects. */
void process_reset_signals(void);

/* Readable while a SIGINT or SIGTERM that the caller has blocked is pending. */
int process_watch_interrupts(void);

/* Until `fd` is readable or the process of `pidfd`, unless -1, has ended. Or else -ECANCELED. */
int process_wait_interruptibly(int fd, int pidfd);

/* Makes `streams` descriptors 0, 1 and 2. An entry of -1 leaves that one as it is. */
int process_set_streams(const int streams[3]);

/* Closes every descriptor from `first` on, except those in `keep`. */
int process_close_others(int first, const int *keep, size_t count);

/* Raises the limit on descriptors as far as it may go. */
void process_raise_file_limit(void);

/* "KILL", "SIGKILL" or "9". */
int signal_from_name(const char *name);
