#include <stdio.h>

#include "base/file.h"
#include "runtime/state/container.h"

/* Two lines: the limit, and the message. */
#define ENDING_FILE "ending"

void container_note_ending(const struct container *container, const char *limit,
			   const char *message)
{
	struct ending earlier;
	char text[sizeof(earlier)];

	if (container_read_ending(container, &earlier) && *earlier.limit)
		return;
	snprintf(text, sizeof(text), "%s\n%s", limit ? limit : "", message);
	/* A failure must not hold up the kill. */
	replace_file_at(container->dir, ENDING_FILE, text, strlen(text), 0600);
}

bool container_read_ending(const struct container *container, struct ending *ending)
{
	const struct tier *tier = container_tier(container);
	char text[sizeof(*ending)] = "", *message = text;
	bool noted = read_value_at(container->dir, ENDING_FILE, text, sizeof(text)) >= 0;

	snprintf(ending->limit, sizeof(ending->limit), "%s", strsep(&message, "\n"));
	snprintf(ending->message, sizeof(ending->message), "%s", message ? message : "");
	if (*ending->limit || !tier->explain_end)
		return noted;
	return tier->explain_end(container->dir, ending->message, sizeof(ending->message)) || noted;
}
