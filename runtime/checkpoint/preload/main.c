/* Runs before CRIU's main(), and reads what runcage wants of it. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "runtime/checkpoint/preload/parts.h"
#include "runtime/checkpoint/preload/preload.h"

static int number_in(const char *variable)
{
	return (int)strtol(getenv(variable) ?: "-1", NULL, 10);
}

static _Noreturn void die(const char *what, int code)
{
	dprintf(STDERR_FILENO, "Error (" PRELOAD_LIBRARY "): %s: %s\n", what, strerror(-code));
	_exit(1);
}

static struct memory_table *open_table(void)
{
	auto_close int fd = number_in(TABLE_VARIABLE), pager = number_in(PAGER_VARIABLE);
	struct memory_table *table = fd < 0 ? NULL : table_map(fd);

	if (fd >= 0 && !table)
		die("map the table of regions", -errno);
	int result = table && pager >= 0 ? regions_register(table, pager) : 0;
	if (result < 0)
		die("register the regions with a userfaultfd", result);
	return table;
}

__attribute__((constructor)) static void set_up(int argc, char **argv)
{
	char *zygote = getenv(ZYGOTE_VARIABLE);
	struct memory_table *table;

	/* It is the shell of a script that stands in for CRIU. */
	if (argc != 3 || !text_is(argv[1], "swrk"))
		return;
	if (zygote) {
		int listener = (int)strtol(zygote, &zygote, 10);
		table = zygote_serve(listener, (int)strtol(zygote, NULL, 10), argv);
	} else {
		table = open_table();
	}
	if (table)
		regions_use(table);
	owner_set(strtoul(getenv(OWNER_VARIABLE) ?: "0", NULL, 10));
	/* Or each program that CRIU runs would load this one too. */
	unsetenv("LD_PRELOAD");
}
