/* Tells an interpreter's processes from those of the present cell, and of earlier ones. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

typedef ARRAY(pid_t) member_list;

/* Only its process group counts: whatever has left that is left alone. */
struct family {
	/* The interpreter, or 0. */
	pid_t group;
	/* Who was there when it became ready, and when the cell began. */
	member_list own, earlier;
	struct arena arena;
};

void family_note_own(struct family *family);
void family_note_earlier(struct family *family);
/* As a terminal would, but for what earlier cells have left running, and its children. */
void family_interrupt(const struct family *family);
/* Kills what the cell has started. */
void family_end_cell(const struct family *family);
/* Kills all of them. */
void family_end(struct family *family);
