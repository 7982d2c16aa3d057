#include "tests/unit/unit.h"

#include "base/cleanup.h"
#include "runtime/launch/channel.h"

TEST(a_message_of_another_size_is_refused)
{
	static const size_t sizes[] = {1, sizeof(struct message) - 1, sizeof(struct message) + 1,
				       70000};
	struct fd_list fds;
	struct message message;
	int ends[2];

	assert_ok(channel_open(ends, err));
	auto_close int near = ends[0], far = ends[1];
	for_each_in_array(size, sizes) {
		assert_int_equal(write(far, arena_alloc(arena, *size, 1), *size), *size);
		assert_refused(channel_receive(near, &message, &fds, err), "receive a message");
	}
	assert_ok(channel_send(far, MESSAGE_READY, 0, NULL, err));
	assert_ok(channel_expect(near, MESSAGE_READY, &message, &fds, err));
}

TEST(a_childs_failure_stays_a_failure_and_plain_text)
{
	struct error forged = {.code = 0};
	struct fd_list fds;
	struct message message;
	int ends[2];

	assert_ok(channel_open(ends, err));
	auto_close int near = ends[0], far = ends[1];
	memset(forged.message, '\n', sizeof(forged.message));
	channel_send_failure(far, &forged);
	assert_refused(channel_receive(near, &message, &fds, err), "\\x0a\\x0a");
	assert_null(strchr(err->message, '\n'));
}
