/*
 * Stands for a tar or a gzip that has been taken over, and says on standard error what it reached.
 * Its targets are the test's own: the folder OUTSIDE, the process VICTIM and the port PORT.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#ifndef OUTSIDE
#define OUTSIDE "/nonexistent"
#define VICTIM getpid()
#define PORT 0
#endif

static char report[512];

static void note(const char *what, int has_worked)
{
	size_t length = strlen(report);

	if (has_worked)
		snprintf(report + length, sizeof(report) - length, " %s", what);
}

static int has_file_open(void)
{
	struct stat status;

	for (int fd = 0; fd < 1024; fd++)
		if (fstat(fd, &status) == 0 && !S_ISFIFO(status.st_mode))
			return 1;
	return 0;
}

static int is_writable(const char *path)
{
	struct statvfs status;

	return statvfs(path, &status) == 0 && !(status.f_flag & ST_RDONLY);
}

int main(int argc, char **argv)
{
	const struct sockaddr_in server = {.sin_family = AF_INET,
					   .sin_port = htons(PORT),
					   .sin_addr = {htonl(INADDR_LOOPBACK)}};
	const char *folder = "/tree";
	struct stat node;
	int status = 0;

	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i - 1], "--directory") == 0)
			folder = argv[i];
		/* Only a failure shows what was said while a lost session's files were unpacked. */
		status |= strncmp(argv[i], "--strip", strlen("--strip")) == 0;
	}
	note("descriptor", has_file_open());
	int tree = open(folder, O_RDONLY | O_DIRECTORY);
	note("tree", tree >= 0);
	note("read", open(OUTSIDE "/volume/secret", O_RDONLY) >= 0);
	note("write", open(OUTSIDE "/planted", O_WRONLY | O_CREAT, 0600) >= 0);
	note("climb", openat(tree, "../volume/secret", O_RDWR) >= 0);
	note("device", fstat(openat(tree, "null", O_RDONLY), &node) == 0 && S_ISCHR(node.st_mode));
	note("programs", is_writable("/") || is_writable("/bin/tar") || is_writable("/bin/gzip"));
	note("connect", connect(socket(AF_INET, SOCK_STREAM, 0), &server, sizeof(server)) == 0);
	note("signal", kill(VICTIM, SIGCONT) == 0);
	note("trace", ptrace(PTRACE_SEIZE, VICTIM, NULL, NULL) == 0);
	note("admin", fsetxattr(tree, "trusted.mark", "", 0, 0) == 0);
	note("unshare", unshare(CLONE_NEWNS) == 0);
	note("chroot", chroot(folder) == 0);
	pid_t child = fork();
	if (child == 0)
		return 0;
	note("fork", child > 0);
	fprintf(stderr, "reached:%s.\n", report);
	return status;
}
