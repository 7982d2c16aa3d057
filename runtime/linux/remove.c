#include "runtime/linux/remove.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/program.h"
#include "runtime/linux/own_ids.h"

#define REMOVE_WITHIN_MS 3600000

static int run_rm(const void *path, struct error *err)
{
	const char *words[] = {"rm", "-rf", "--one-file-system", "--", path};
	auto_arena struct arena arena = {};
	const struct program rm = {program_find(&arena, "rm") ?: "/bin/rm",
				   .args = {words, COUNT_OF(words)}, .env = &(string_list){},
				   .deadline = clock_now_ms() + REMOVE_WITHIN_MS};

	return program_run(&rm, err);
}

int remove_all(const char *path, struct error *err)
{
	int result = remove_tree_at(AT_FDCWD, path);

	if (result == -EACCES || result == -EPERM || result == -EMFILE || result == -ELOOP)
		return run_with_all_own_ids(run_rm, path, err);
	return result < 0 && result != -ENOENT ? fail(err, result, "remove %s", path) : 0;
}
