#include "sandbox/stream/frame.h"

#include <limits.h>
#include <string.h>

#include "sandbox/workspace/workspace.h"

#define MAX_ERRNO 4095

static bool accepts_entry(struct answer *answer, const struct entry_header *entry,
			  const char *bytes, size_t size)
{
	uint64_t budget = answer->request.budget ?: UINT64_MAX;
	char path[PATH_MAX];

	/* Each folder on the way to the last entry may say that it has too many. */
	if (++answer->entries > MAX_ENTRIES + 2 * MAX_DEPTH || entry->kind >= ENTRY_KINDS ||
	    size == 0 || size > MAX_PATH_BYTES + 1 + NAME_MAX || memchr(bytes, '\0', size))
		return false;
	if (entry->kind != ENTRY_FILE && entry->kind != ENTRY_FOLDER)
		return true;
	memcpy(path, bytes, size);
	path[size] = '\0';
	if (!name_is_plain(path) || !name_stays_inside(path))
		return false;
	if (entry->kind == ENTRY_FOLDER)
		return true;
	if (entry->size > budget - answer->total_size)
		return false;
	answer->total_size += entry->size;
	answer->file_left = entry->size;
	answer->is_in_file = answer->request.flags & SENDS_CONTENTS;
	return true;
}

static bool accepts_content(struct answer *answer, const struct frame *frame)
{
	if (frame->channel != CHANNEL_FILE || frame->size > answer->file_left)
		return false;
	answer->file_left -= frame->size;
	answer->is_in_file = frame->type == FRAME_DATA;
	return frame->type == FRAME_DATA || frame->type == FRAME_CLOSE;
}

#define ONE(kind) (1U << (kind))
#define NOT_STARTED (ONE(OUTCOME_NO_FOLDER) | ONE(OUTCOME_NO_USER) | ONE(OUTCOME_ONE_USER))

/* The kinds of outcome that a request can have, besides OUTCOME_ENDED. */
static unsigned possible_outcomes(const struct request *request)
{
	switch (request->kind) {
	case REQUEST_COMMAND:
		return request->flags & HAS_OPTIONS ? NOT_STARTED : ONE(OUTCOME_NO_FOLDER);
	case REQUEST_JOB:
		return NOT_STARTED | ONE(OUTCOME_TOO_MANY_JOBS) | ONE(OUTCOME_RUNNING);
	case REQUEST_LOGS:
		return ONE(OUTCOME_NO_JOB) | ONE(OUTCOME_RUNNING) | ONE(OUTCOME_MORE) |
		       ONE(OUTCOME_TIMED_OUT);
	case REQUEST_SIGNAL:
	case REQUEST_JOB_CONTROL:
		return ONE(OUTCOME_NO_JOB) | ONE(OUTCOME_RUNNING);
	case REQUEST_JOB_LIST:
	case REQUEST_RUNNING_JOBS:
		return ONE(OUTCOME_RUNNING);
	case REQUEST_QUIET:
		return ONE(OUTCOME_READY) | ONE(OUTCOME_RUNNING);
	case REQUEST_USER:
		return ONE(OUTCOME_READY) | ONE(OUTCOME_NO_USER) | ONE(OUTCOME_ONE_USER);
	default:
		return ONE(OUTCOME_READY) | ONE(OUTCOME_BUSY) | ONE(OUTCOME_NO_INTERPRETER);
	}
}

static bool accepts_while_running(struct answer *answer, const struct frame *frame)
{
	const struct outcome *outcome = &frame->outcome;

	switch (frame->type) {
	case FRAME_DATA:
		return frame->channel == CHANNEL_OUTPUT || frame->channel == CHANNEL_ERROR ||
		       frame->channel == CHANNEL_REPLY;
	case FRAME_CLOSE:
		return frame->channel != CHANNEL_FILE;
	case FRAME_OUTCOME:
		answer->has_outcome = true;
		if (outcome->kind >= OUTCOME_KINDS ||
		    (outcome->kind && !(possible_outcomes(&answer->request) & ONE(outcome->kind))))
			return false;
		/* The low byte of a status is a signal and a flag; 0x7f stands for a stop. */
		return (outcome->status & 0x7f) <= 64 && outcome->start_error >= 0 &&
		       outcome->start_error <= MAX_ERRNO;
	default:
		return false;
	}
}

bool answer_accepts(struct answer *answer, const struct frame *frame, const char *bytes)
{
	if (answer->is_done)
		return false;
	if (request_has_outcome(answer->request.kind) && !answer->has_outcome)
		return accepts_while_running(answer, frame);
	if (answer->is_in_file)
		return accepts_content(answer, frame);
	if (frame->type == FRAME_ENTRY)
		return answer->request.flags & SENDS_ENTRIES &&
		       accepts_entry(answer, &frame->entry, bytes, frame->size);
	answer->is_done = frame->type == FRAME_DONE;
	return answer->is_done && frame->done.error <= 0 && frame->done.error >= -MAX_ERRNO;
}
