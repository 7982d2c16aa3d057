/*
 * In place of runcage-agent: boots as that does, and then misbehaves in the way that the sandbox's
 * command names, as a guest could whose kernel has been taken over.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/tiers/microvm/serial/notes.h"

#define IS_COMPRESSED 4

static int port = -1;
static char bytes[1 << 20];

static void put(const void *data, size_t size)
{
	for (ssize_t count; size; data = (const char *)data + count, size -= count)
		if ((count = write(port, data, size)) < 0)
			_exit(1);
}

static void say(struct note note, const void *data)
{
	put(&note, sizeof(note));
	put(data, note.size);
}

static void get(void *data, size_t size)
{
	for (ssize_t count; size; data = (char *)data + count, size -= count)
		if ((count = read(port, data, size)) < 0)
			_exit(1);
}

static void boot(void)
{
	char name[32];

	for (int turn = 1; snprintf(name, sizeof(name), "module-%d", turn), access(name, F_OK) == 0;
	     turn++)
		syscall(SYS_finit_module, open(name, O_RDONLY), "", IS_COMPRESSED);
	mkdir("/share", 0755);
	mount("share", "/share", "virtiofs", 0, NULL);
	mount("dev", "/dev", "devtmpfs", 0, NULL);
	while ((port = open("/dev/vport0p1", O_RDWR)) < 0 &&
	       (port = open("/dev/vport1p1", O_RDWR)) < 0)
		usleep(1000);
	say((struct note){.kind = NOTE_BOOTED}, NULL);
}

static int names(const struct note *note, const char *deed)
{
	return note->kind == NOTE_DATA && memmem(bytes, note->size, deed, strlen(deed));
}

/* Each line of /workspace/reached is something that it could open. */
static void reach_out(void)
{
	static const char *const paths[] = {"root/usr/bin/env", "../machine.json", "../usr/bin/env",
					    "root/../../kernel", "root/proc/self"};
	FILE *reached = fopen("/share/root/workspace/reached", "w");
	char path[64];

	for (size_t i = 0; i < sizeof(paths) / sizeof(*paths); i++) {
		snprintf(path, sizeof(path), "/share/%s", paths[i]);
		if (open(path, O_RDONLY) >= 0)
			fprintf(reached, "%s\n", paths[i]);
	}
	if (open("/share/root/usr/new", O_WRONLY | O_CREAT, 0644) >= 0 ||
	    open("/share/new", O_WRONLY | O_CREAT, 0644) >= 0)
		fputs("a read-only folder\n", reached);
	fclose(reached);
}

int main(void)
{
	struct note note;

	boot();
	for (;;) {
		get(&note, sizeof(note));
		get(bytes, note.size);
		if (note.kind == NOTE_GO)
			say((struct note){.kind = NOTE_GOING}, NULL);
		if (note.kind == NOTE_START)
			say((struct note){.kind = NOTE_STARTED}, NULL);
		if (names(&note, "panics")) {
			reach_out();
			return 0;
		}
		if (names(&note, "lies"))
			say((struct note){NOTE_TAKEN, note.subject, 1 << 30, 0}, NULL);
		while (names(&note, "floods"))
			say((struct note){NOTE_DATA, note.subject + 1000, 0, NOTE_MAX_BYTES},
			    bytes);
		while (names(&note, "hangs"))
			continue;
	}
}
