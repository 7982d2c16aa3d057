#include "sandbox/guest/family.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/guest/process.h"

#define MAX_GENERATIONS 1024
/* Each may find what was forked during the one before. */
#define STOP_ROUNDS 4

static void list_group(struct arena *arena, pid_t group, member_list *list)
{
	auto_closedir DIR *processes = open_listing(AT_FDCWD, "/proc");

	list->count = 0;
	for (struct dirent *entry; processes && (entry = next_entry(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 1 && getpgid(pid) == group)
			*array_push(arena, list) = pid;
	}
}

void family_note_own(struct family *family)
{
	list_group(&family->arena, family->group, &family->own);
}

void family_note_earlier(struct family *family)
{
	list_group(&family->arena, family->group, &family->earlier);
}

static bool is_of_earlier_cell(const struct family *family, pid_t pid)
{
	bool has_ended;

	for (int generation = 0; generation < MAX_GENERATIONS && pid > 1; generation++) {
		if (array_has(family->own, pid))
			return false;
		if (array_has(family->earlier, pid))
			return true;
		pid = read_parent(pid, &has_ended);
	}
	return false;
}

static void signal_cell(const struct family *family, int signal, bool with_own)
{
	auto_arena struct arena arena = {};
	member_list present = {};

	list_group(&arena, family->group, &present);
	for_each(pid, present)
		if (array_has(family->own, *pid) ? with_own : !is_of_earlier_cell(family, *pid))
			kill(*pid, signal);
}

void family_interrupt(const struct family *family)
{
	/* The cell's too, since os.system() ignores the signal while its command runs. */
	signal_cell(family, SIGINT, true);
}

void family_end_cell(const struct family *family)
{
	for (int round = 0; round < STOP_ROUNDS; round++)
		signal_cell(family, SIGSTOP, false);
	signal_cell(family, SIGKILL, false);
}

void family_end(struct family *family)
{
	if (family->group)
		kill(-family->group, SIGKILL);
	arena_release(&family->arena);
	*family = (struct family){};
}
