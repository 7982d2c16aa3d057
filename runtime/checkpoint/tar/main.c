/*
 * runcage-tar --create|--extract --gzip ... --directory TMPFS: see tar.h. The archive is its
 * standard output or input, or what --file names. With --as-in PID, the ids in it are those of the
 * user namespace of that process.
 */
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/process.h"
#include "runtime/checkpoint/tar/tar.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/mount/calls.h"

#define TO_PACK (1ULL << CAP_DAC_READ_SEARCH)
#define TO_UNPACK                                                                                 \
	(1ULL << CAP_CHOWN | 1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_FOWNER | 1ULL << CAP_FSETID | \
	 1ULL << CAP_MKNOD | 1ULL << CAP_SETFCAP)

struct tar {
	struct arena arena;
	string_list arguments;
	bool packs;
	const char *tmpfs;
	int archive;
	/* Or NULL. */
	const char *as_in;
};

static void read_arguments(struct tar *tar, char **argv)
{
	for (const char *option = ""; *argv; option = *argv++) {
		const char *word = *argv;
		if (text_is(option, "--as-in"))
			tar->as_in = word;
		if (text_is(option, "--as-in") || text_is(word, "--as-in"))
			continue;
		if (text_is(option, "--directory")) {
			tar->tmpfs = word;
			word = TAR_TREE;
		} else if (text_is(option, "--file")) {
			tar->archive = open_at(AT_FDCWD, word, O_RDONLY);
			word = "-";
		} else if (text_is(word, "--create")) {
			tar->packs = true;
			tar->archive = STDOUT_FILENO;
		}
		/* tar would start it later, through a shell, and with its own capabilities. */
		if (!text_is(word, "--gzip"))
			*array_push(&tar->arena, &tar->arguments) = word;
	}
}

/* Puts the tmpfs in the jail, without the mounts in it, and on top of the one before. */
static int attach_tmpfs(struct tar *tar, struct error *err)
{
	struct mount_attributes attributes = {MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID |
					      MOUNT_ATTR_NOEXEC};
	struct stat status;

	/* At a dump, CRIU has entered the container's user namespace alone. */
	if (stat(tar->tmpfs, &status) < 0 || (!caller_is_host_root() && unshare(CLONE_NEWNS) < 0))
		return fail(err, -errno, "find the tmpfs");
	if (tar->packs) {
		tar->tmpfs = arena_printf(&tar->arena, TAR_TREES "/%ju", (uintmax_t)status.st_dev);
		attributes.set |= MOUNT_ATTR_RDONLY;
	}
	auto_close int source = open_at(AT_FDCWD, tar->tmpfs, O_PATH | O_DIRECTORY);
	auto_close int point = open_at(AT_FDCWD, TAR_ROOT TAR_TREE, O_PATH);
	auto_close int tree = source < 0 ? source : mount_clone(source, false);
	if (tree < 0)
		return fail(err, tree, "take the tmpfs");
	int result = mount_set_propagation(tree, MS_PRIVATE)
		?: mount_set_attributes(tree, attributes, false)
		?: mount_attach(tree, point);
	if (result < 0)
		return fail(err, result, "mount the tmpfs in its jail");
	int numbered = tar->packs ? 0 : tar_number_files(&tar->arena, tar->archive, tree);
	/* It then writes into the files that are there, in place of making others. */
	if (numbered > 0)
		*array_push(&tar->arena, &tar->arguments) = "--overwrite";
	return numbered < 0 ? fail(err, numbered, "number the open files") : 0;
}

static int enter_user_namespace(struct tar *tar, struct error *err)
{
	if (!tar->as_in)
		return 0;
	auto_close int users = open_at(
		AT_FDCWD, arena_printf(&tar->arena, "/proc/%s/ns/user", tar->as_in), O_RDONLY);
	if (users >= 0 && is_open_on(users, "/proc/self/ns/user"))
		return 0;
	if (users < 0 || setns(users, CLONE_NEWUSER) < 0)
		return fail(err, users < 0 ? users : -errno, "enter the user namespace");
	return credentials_become_namespace_root(NULL, err);
}

static _Noreturn void die(const struct error *err)
{
	fprintf(stderr, "tar: %s\n", err->message);
	_exit(2);
}

/* Returns a pidfd. */
static int start(struct tar *tar, const char *path, const string_list *arguments,
		 uint64_t capabilities, const int streams[3])
{
	/* With exact times and attributes. */
	char *const environment[] = {
		"TAR_OPTIONS=--format=posix --xattrs --xattrs-include=* --warning=none", NULL};
	struct error err;
	int pidfd;
	pid_t pid = process_clone(0, -1, &pidfd);

	if (pid != 0)
		return pid < 0 ? pid : pidfd;
	int result = process_set_streams(streams) ?: process_close_others(3, NULL, 0);
	if (result < 0)
		(void)fail(&err, result, "hand %s its streams", path);
	if (result < 0 || tar_enter_jail(&tar->arena, capabilities, &err) < 0)
		die(&err);
	execve(path, string_list_vector(&tar->arena, arguments), environment);
	(void)fail(&err, -errno, "Cannot exec %s", path);
	die(&err);
}

/* They get pipes, as they could change the owner and the mode of a file. Returns an exit status. */
static int run(struct tar *tar, struct error *err)
{
	const string_list gzip_arguments = {(const char *[]){"gzip", tar->packs ? "-1" : "-d"}, 2};
	uint64_t capabilities = tar->packs ? TO_PACK : TO_UNPACK;
	int plain[2], packed[2], messages[2];

	if (text_is(getenv(TAR_KEEPS_TRUSTED), "1"))
		capabilities |= 1ULL << CAP_SYS_ADMIN;
	/* The messages that do not fit into their pipe are dropped. */
	if (pipe(plain) < 0 || pipe(packed) < 0 || pipe2(messages, O_NONBLOCK) < 0)
		return fail(err, -errno, "make its streams");
	int log = messages[1], ours = tar->packs ? packed[0] : packed[1];
	int archiver =
		start(tar, "/bin/tar", &tar->arguments, capabilities,
		      tar->packs ? (int[]){log, plain[1], log} : (int[]){plain[0], log, log});
	int gzip = start(tar, "/bin/gzip", &gzip_arguments, 0,
			 tar->packs ? (int[]){plain[0], packed[1], log}
				    : (int[]){packed[0], plain[1], log});
	if (archiver < 0 || gzip < 0)
		return fail(err, MIN(archiver, gzip), "start it");
	const int kept[] = {tar->archive, ours, messages[0], archiver, gzip};
	process_close_others(3, kept, COUNT_OF(kept));

	signal(SIGPIPE, SIG_IGN);
	int copied =
		tar->packs ? copy_content(ours, tar->archive) : copy_content(tar->archive, ours);
	if (copied < 0 && copied != -EPIPE)
		return fail(err, copied, "%s the archive", tar->packs ? "write" : "read");
	close(ours);
	bool has_failed = process_reap(gzip) != 0;
	has_failed |= process_reap(archiver) != 0;
	copy_content(messages[0], STDERR_FILENO);
	return has_failed;
}

int main(int argc, char **argv)
{
	struct tar tar = {.tmpfs = "", .archive = STDIN_FILENO};
	struct error err;

	(void)argc;
	read_arguments(&tar, argv);
	int status = attach_tmpfs(&tar, &err) ?: enter_user_namespace(&tar, &err) ?: run(&tar, &err);
	if (status < 0)
		die(&err);
	return status;
}
