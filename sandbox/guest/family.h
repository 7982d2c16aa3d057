/* Tells an interpreter's processes from those of the present cell, and of earlier ones. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Only its process group counts: whatever has left that is left alone. */
struct family {
	/* The interpreter, or 0. */
	pid_t group;
	/* Arrays of pid_t: who was there when it became ready, and when the cell began. */
	struct buffer own, earlier;
};

void family_note_own(struct family *family);
void family_note_earlier(struct family *family);
/* As a terminal would, but for what earlier cells have left running, and its children. */
void family_interrupt(const struct family *family);
/* Kills what the cell has started. */
void family_end_cell(const struct family *family);
/* Kills all of them. */
void family_end(struct family *family);
