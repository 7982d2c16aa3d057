/*
 * The last resort against a command that has got the better of its subreaper. The guest reaps
 * nothing meanwhile, so what has been killed keeps its place, and a fork bomb runs out of room.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "sandbox/guest/process.h"

#define MAX_GENERATIONS 1024
#define PURGE_WITHIN_MS 10000
#define ROUND_US 2000

pid_t read_parent(pid_t pid, bool *has_ended)
{
	char path[32], line[256];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	/* "PID (NAME) STATE PARENT", where the name may hold anything. */
	const char *rest =
		read_value_at(AT_FDCWD, path, line, sizeof(line)) < 0 ? NULL : strrchr(line, ')');
	*has_ended = !rest || strlen(rest) < 4 || rest[2] == 'Z' || rest[2] == 'X';
	return rest && strlen(rest) >= 4 ? (pid_t)strtol(rest + 3, NULL, 10) : 0;
}

/* Which child of the guest it is or descends from, or 0 if one on the way has just gone. */
static pid_t find_top(pid_t pid)
{
	for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
		bool has_ended;
		pid_t parent = read_parent(pid, &has_ended);
		if (parent <= 1)
			return parent || !has_ended ? pid : 0;
		pid = parent;
	}
	return pid;
}

/* Kills the descendants of the `tops`, or else all but those. Returns whether any still lived. */
static bool kill_once(const pid_t *tops, size_t count, bool is_beneath)
{
	auto_closedir DIR *processes = open_listing(AT_FDCWD, "/proc");
	bool is_any_left = !processes;

	for (struct dirent *entry; processes && (entry = next_entry(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		bool is_listed = false, has_ended;
		if (pid <= 1)
			continue;
		pid_t top = find_top(pid);
		for (size_t i = 0; i < count; i++)
			is_listed |= tops[i] == top;
		if (top && (is_listed != is_beneath || (is_listed && pid == top)))
			continue;
		read_parent(pid, &has_ended);
		is_any_left |= !has_ended;
		if (top)
			kill(pid, SIGKILL);
	}
	return is_any_left;
}

/* A limit comes before the jobs: if this does not succeed, every process is killed. */
static void kill_all_of(const pid_t *tops, size_t count, bool is_beneath)
{
	/* Twice, since one that forks and exits over and over can slip through a listing. */
	int quiet_rounds = 0;

	for (int64_t deadline = clock_now_ms() + PURGE_WITHIN_MS; clock_now_ms() < deadline;) {
		quiet_rounds = kill_once(tops, count, is_beneath) ? 0 : quiet_rounds + 1;
		if (quiet_rounds == 2)
			return;
		usleep(ROUND_US);
	}
	kill(-1, SIGKILL);
}

void purge_all_but_jobs(void)
{
	pid_t subreapers[MAX_RUNNING_JOBS];
	size_t count = jobs_running(subreapers);

	if (count)
		kill_all_of(subreapers, count, false);
	else
		kill(-1, SIGKILL);
}

void purge_beneath(pid_t subreaper)
{
	kill_all_of(&subreaper, 1, true);
	kill(subreaper, SIGKILL);
}
