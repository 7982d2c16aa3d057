#include "sandbox/storage/copy.h"

#include "base/clock.h"
#include "base/program.h"

#define COPY_WITHIN_MS 3600000

int copy_whole(struct arena *arena, const char *from, const char *to, struct error *err)
{
	/* Named a second time, the attributes are not given up in silence. */
	const char *words[] = {"cp",
			       "--archive",
			       "--preserve=xattr",
			       "--reflink=auto",
			       "--no-target-directory",
			       "--",
			       from,
			       to};
	const struct program cp = {program_find(arena, "cp"), .args = {words, COUNT_OF(words)},
				   .env = &(string_list){},
				   .deadline = clock_now_ms() + COPY_WITHIN_MS};

	if (!cp.path)
		return fail_saying(err, -ENOENT, "copying a disk needs the program cp");
	return program_run(&cp, err);
}
