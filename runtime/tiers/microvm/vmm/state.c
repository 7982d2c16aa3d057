/*
 * A saved machine: a header, each run of memory that the guest has touched, and QEMU's stream for
 * the devices. QEMU would save the memory too, but would make all of it resident to do so.
 */
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define STATE_VERSION 1
#define STALL_MS 30000
#define LOOK_EVERY_US 2000
#define CHUNK (64 << 10)
/* Most of it is the path of each file that the guest knows. */
#define MAX_DEVICE_STATE (256 << 20)

struct state_header {
	char name[16];
	uint32_t version, notes_version;
	uint64_t memory;
	uint32_t processors, is_emulated;
};

/* Its bytes follow. One of no size is the last. */
struct memory_run {
	uint64_t start, size;
};

static struct state_header own_header(void)
{
	return (struct state_header){"runcage microvm", STATE_VERSION,	     NOTES_VERSION,
				     settings.memory,	settings.processors, settings.is_emulated};
}

static int copy_run(int from, int to, struct memory_run run)
{
	if (lseek(machine.memory, (off_t)run.start, SEEK_SET) < 0)
		return or_errno(-1);
	for (ssize_t count; run.size; run.size -= count)
		if ((count = sendfile(to, from, NULL, run.size)) <= 0)
			return count ? or_errno(-1) : -ENODATA;
	return 0;
}

static int write_memory(int file)
{
	const struct state_header header = own_header();
	int result = write_all(file, &header, sizeof(header));

	for (off_t start, end = 0;
	     result == 0 && (start = lseek(machine.memory, end, SEEK_DATA)) >= 0;) {
		end = lseek(machine.memory, start, SEEK_HOLE);
		const struct memory_run run = {start, end - start};
		result = end < 0 ? or_errno(-1) : write_all(file, &run, sizeof(run)) ?: copy_run(machine.memory, file, run);
	}
	return result ?: write_all(file, &(struct memory_run){}, sizeof(struct memory_run));
}

int state_load_memory(int file, struct error *err)
{
	const struct state_header expected = own_header();
	struct state_header header;
	struct memory_run run = {.size = 1};

	if (read(file, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(&header, &expected, offsetof(struct state_header, memory)) != 0)
		return fail_saying(err, -ENOTRECOVERABLE,
				   "its microVM was saved by another version of runcage");
	if (memcmp(&header, &expected, sizeof(header)) != 0)
		return fail_saying(
			err, -ENOTRECOVERABLE,
			"its microVM was saved with other memory, processors or emulation");
	int result = 0;
	while (result == 0 && run.size)
		result = read(file, &run, sizeof(run)) == sizeof(run)
				 ? copy_run(file, machine.memory, run)
				 : -ENODATA;
	return result < 0 ? fail(err, result, "load the microVM's memory") : 0;
}

/* Returns our end of the stream. */
static int begin_migration(struct arena *arena, const char *command, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "make a stream for QEMU");
	auto_close int ours = ends[0], theirs = ends[1];
	const struct timeval stall = {STALL_MS / 1000};
	setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof(stall));
	setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof(stall));
	int result = qmp_call(arena, "migrate-set-capabilities",
			      "{\"capabilities\":[{\"capability\":\"x-ignore-shared\",\"state\":true}]}", -1, NULL, err)
			     ?: qmp_call(arena, "getfd", "{\"fdname\":\"state\"}", theirs, NULL, err)
			     ?: qmp_call(arena, command, "{\"uri\":\"fd:state\"}", -1, NULL, err);
	return result < 0 ? result : take_fd(&ours);
}

static int copy_stream(int from, int to)
{
	auto_buffer struct buffer chunk = {};
	char *bytes = buffer_reserve(&chunk, CHUNK);
	int size, result = 0;

	for (int total = 0; result == 0 && (size = or_errno(read(from, bytes, CHUNK))) != 0;
	     total += size)
		result = size < 0		    ? size
			 : total > MAX_DEVICE_STATE ? -EFBIG
						    : write_all(to, bytes, size);
	return result;
}

static int await_migration(struct error *err)
{
	for (int64_t deadline = clock_now_ms() + STALL_MS; clock_now_ms() < deadline;
	     usleep(LOOK_EVERY_US)) {
		auto_arena struct arena arena = {};
		const struct json *migration;
		if (qmp_call(&arena, "query-migrate", "{}", -1, &migration, err) < 0)
			return err->code;
		const char *status = json_get_text(migration, "status");
		if (text_is(status, "completed"))
			return 0;
		if (text_is(status, "failed"))
			return fail_saying(err, -EIO, "QEMU: %s",
					   json_get_text(migration, "error-desc") ?: status);
	}
	return fail(err, -ETIMEDOUT, "wait for QEMU");
}

static int write_devices(int file, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_close int stream = begin_migration(&arena, "migrate", err);

	if (stream < 0)
		return stream;
	int result = copy_stream(stream, file);
	close_fd(&stream);
	int migrated = await_migration(err);
	return result < 0 ? fail(err, result, "write the microVM's devices") : migrated;
}

int state_resume(struct error *err)
{
	auto_arena struct arena arena = {};

	return qmp_call(&arena, "cont", "{}", -1, NULL, err);
}

int state_save(int file, struct error *err)
{
	auto_arena struct arena arena = {};

	if (qmp_greet(err) < 0 || qmp_call(&arena, "stop", "{}", -1, NULL, err) < 0)
		return err->code;
	int result = write_memory(file);
	return result < 0 ? fail(err, result, "write the microVM's memory")
			  : write_devices(file, err);
}

int state_load_devices(int file, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_close int stream = qmp_greet(err) ?: begin_migration(&arena, "migrate-incoming", err);

	if (stream < 0)
		return stream;
	int result = copy_stream(file, stream);
	shutdown(stream, SHUT_WR);
	return result < 0 ? fail(err, result, "load the microVM's devices") : await_migration(err) ?: state_resume(err);
}
