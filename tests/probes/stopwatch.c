/*
 * stopwatch FILE all|first COMMAND...: runs the command, and writes to FILE its wall time and the
 * CPU time of its process tree in microseconds, and its largest process's resident size in KiB.
 * With `first`, processes that outlive the command are left running, and are not counted.
 *
 * A child's peak size starts from its parent's, so the parent has to be as small as this.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static long microseconds(struct timeval time)
{
	return time.tv_sec * 1000000 + time.tv_usec;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	int status;

	if (argc < 4)
		errx(125, "usage: stopwatch FILE all|first COMMAND...");
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	long start = now_us();
	pid_t child = fork();
	if (child == 0) {
		execvp(argv[3], argv + 3);
		err(127, "%s", argv[3]);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(125, "run %s", argv[3]);
	long wall = now_us() - start;

	while (waitpid(-1, NULL, __WALL | (strcmp(argv[2], "all") == 0 ? 0 : WNOHANG)) > 0)
		continue;
	getrusage(RUSAGE_CHILDREN, &usage);

	FILE *figures = fopen(argv[1], "w");
	if (!figures)
		err(125, "%s", argv[1]);
	fprintf(figures, "%ld %ld %ld\n", wall,
		microseconds(usage.ru_utime) + microseconds(usage.ru_stime), usage.ru_maxrss);
	fclose(figures);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
