/* CRIU brings such memory back without its key, and the key is then no longer the process's. */
#include "runtime/checkpoint/obstacles/obstacles.h"
#include "runtime/checkpoint/process_status.h"

/* The kernel gives a key by itself to what can only be executed, and does so again at a restore. */
static bool has_key(const char *mappings)
{
	static const char label[] = "\nProtectionKey:";

	for (const char *line = mappings; (line = strstr(line, label)); line++) {
		const char *flags = strstr(line, "\nVmFlags:");
		if (strtol(line + strlen(label), NULL, 10) && !text_after(flags, "\nVmFlags: ex "))
			return true;
	}
	return false;
}

int obstacles_in_protection_keys(struct subject *subject, struct error *err)
{
	for_each(pid, subject->processes) {
		auto_buffer struct buffer mappings = {};

		int result = process_file_read(*pid, "smaps", &mappings);
		if (result < 0 && result != -ESRCH)
			return would_lose(subject, err, "the mappings of %s cannot be read",
					  process_describe(subject->arena, *pid));
		if (has_key(buffer_text(&mappings)))
			return would_lose(
				subject, err,
				"%s has memory with a protection key, which a restore drops",
				process_describe(subject->arena, *pid));
	}
	return 0;
}
