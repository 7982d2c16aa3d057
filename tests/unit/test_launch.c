#include "tests/unit/unit.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "runtime/launch/channel.h"
#include "runtime/plan/plan.h"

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

static struct plan plan_of(struct arena *arena, const char *profile_name, const char *user,
			   const char *options, struct error *err)
{
	const char *text =
		arena_printf(arena,
			     "{'ociVersion': '1.3.0', 'root': {'path': '/r', 'readonly': true}, "
			     "'process': {'args': ['a'], 'cwd': '/', 'user': {%s}}, "
			     "'mounts': [{'destination': '/v', 'source': '/s', 'options': [%s]}], "
			     "'linux': {'namespaces': [{'type': 'mount'}, {'type': 'user'}], "
			     "'uidMappings': [{'containerID': 0, 'hostID': 0, 'size': 10}], "
			     "'gidMappings': [{'containerID': 0, 'hostID': 0, 'size': 10}]}}",
			     user, options);
	struct oci_config *config = arena_new(arena, struct oci_config);
	struct profile *profile = arena_new(arena, struct profile);
	struct plan plan;

	assert_ok(config_from_json(arena, "c", unit_json(arena, text), config, err));
	assert_ok(profile_load(arena, profile_name, profile, err));
	assert_ok(plan_container(arena, config, profile, &(struct plan_options){"id"}, &plan, err));
	return plan;
}

TEST(the_last_of_two_mount_options_wins)
{
	struct plan plan = plan_of(arena, "oci", "",
				   "'bind', 'ro', 'noatime', 'rw', 'strictatime', 'rnodev'", err);
	const struct mount_step *step = plan.filesystem.mounts.items;

	assert_int_equal(step->attributes.set, MOUNT_ATTR_STRICTATIME);
	assert_int_equal(step->attributes.clear, MOUNT_ATTR_RDONLY | MOUNT_ATTR__ATIME);
	assert_int_equal(step->recursive_attributes.set, MOUNT_ATTR_NODEV);
}

TEST(set_id_bits_are_forbidden_wherever_the_hosts_root_can_write)
{
	static const struct {
		const char *profile, *user, *options;
		unsigned modes;
	} cases[] = {
		{"untrusted", "", "'bind'", S_ISUID | S_ISGID},
		{"untrusted", "", "'bind', 'ro'", 0},
		{"untrusted", "", "'rbind', 'ro'", S_ISUID | S_ISGID},
		{"untrusted", "'uid': 1, 'gid': 1", "'bind'", 0},
		{"untrusted", "'uid': 1, 'gid': 1, 'additionalGids': [0]", "'bind'", S_ISGID},
		{"untrusted", "'uid': 1, 'gid': 1", "'bind', 'idmap'", S_ISUID | S_ISGID},
		{"oci", "", "'bind'", 0},
	};

	for_each_in_array(row, cases)
		assert_int_equal(
			plan_of(arena, row->profile, row->user, row->options, err).forbidden_modes,
			row->modes);
}
