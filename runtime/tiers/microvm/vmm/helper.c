/* How QEMU and virtiofsd are executed. */
#include <grp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "runtime/linux/credentials.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

void helper_add_words(struct arena *arena, struct helper *helper, const char *text)
{
	const string_list words = split_words(arena, text);

	for_each(word, words)
		*array_push(arena, &helper->words) = *word;
}

void helper_execute(struct arena *arena, const struct helper *helper, int console)
{
	const uint64_t held = helper->capabilities;
	const uint32_t id = helper->id;
	int result = process_set_streams((const int[]){console, console, console});

	for (size_t i = 0; i < helper->fds.count; i++)
		result = result ?: or_errno(fcntl(helper->fds.fds[i], F_SETFD, 0));
	/* Away from the terminal, and from the signals for the workload. */
	setsid();
	if (id &&
	    (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0))
		result = -errno;
	result = result
			 ?: credentials_set_capabilities(
				    &(struct capability_sets){held, held, held, held});
	process_reset_signals();
	if (result == 0)
		result = or_errno(execve(helper->words.items[0],
					 string_list_vector(arena, &helper->words),
					 (char *[]){NULL}));
	dprintf(console, "%s: %s\n", helper->words.items[0], strerror(-result));
	_exit(127);
}
