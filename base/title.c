#include "base/title.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/arena.h"

/* The longest that the kernel keeps, with its NUL. */
#define ROOM_FOR_A_NAME 16

/* For as long as the program runs. */
static struct arena moved;
/* The memory that is free for a title. It starts with all of the arguments'. */
static char *start;
static size_t size, arguments_size;

static void move_out(char **string)
{
	size += strlen(*string) + 1;
	*string = arena_string(&moved, *string);
}

void title_prepare(char **argv)
{
	start = argv[0];
	for (char **word = argv; *word && *word == start + size; word++)
		move_out(word);
	arguments_size = size;
	/* The environment comes next, and the kernel follows a title into it. */
	for (char **entry = environ; size < ROOM_FOR_A_NAME && *entry && *entry == start + size;
	     entry++)
		move_out(entry);
	if (!size)
		return;
	program_invocation_name = argv[0];
	program_invocation_short_name = basename(argv[0]);
}

void title_set(const char *name)
{
	prctl(PR_SET_NAME, name);
	if (!size)
		return;
	memset(start, 0, size);
	snprintf(start, size, "%s", name);
	/* Where the arguments do not end with a NUL, the kernel shows all up to the first one. */
	if (strlen(start) + 1 < arguments_size)
		start[arguments_size - 1] = ' ';
}
