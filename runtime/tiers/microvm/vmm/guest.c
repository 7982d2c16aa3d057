/* Boots the guest, takes its notes, and has it stand still, sleep and go on. */
#include <malloc.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

/* Inside another virtual machine, KVM often opens and then hangs. */
#define BOOT_WITH_KVM_MS 10000
/* The most that a kernel allows unless it is told otherwise. */
#define MAX_FILES (1 << 20)
#define STAND_STILL_MS 30000
#define ANSWER_WITHIN_MS 100000

static const char *failure;
static bool is_asleep, has_booted, is_going, is_standing;
/* Why it cannot be saved, if its code says so. */
static struct error obstacle;
/* Tells the answer to the latest NOTE_STAND_STILL from a late one. */
static uint32_t stands;

void guest_fail(const char *why)
{
	failure = failure ?: why;
}

int guest_check(struct error *err)
{
	return failure ? fail_saying(err, -ECHILD, "the microVM crashed: %s",
				     machine_explain(failure))
		       : 0;
}

bool guest_is_asleep(void)
{
	return is_asleep;
}

static int await_for(const bool *flag, int64_t milliseconds, struct error *err)
{
	bool is_late = false;
	struct timer timer = {loop_raise_flag, &is_late};

	timer_set(&timer, milliseconds);
	while (!*flag && !failure && !is_late)
		loop_turn();
	timer_stop(&timer);
	return guest_check(err) ?: *flag ? 0 : -ETIMEDOUT;
}

int guest_await(const bool *flag, const char *what, struct error *err)
{
	int result = await_for(flag, ANSWER_WITHIN_MS, err);

	return result == -ETIMEDOUT ? fail_saying(err, result, "the microVM did not %s within %d s",
						  what, ANSWER_WITHIN_MS / 1000)
				    : result;
}

static bool take_opening(uint32_t channel, const char *bytes)
{
	struct opening opening;

	memcpy(&opening, bytes, sizeof(opening));
	if (opening.purpose == CHANNEL_FOR_STREAM)
		process_accept_stream(channel, &opening);
	else if (opening.purpose == CHANNEL_FOR_CONNECTION)
		loopback_connect(channel, opening.endpoint);
	else
		return false;
	return true;
}

static bool take_count(const struct note *note)
{
	static const char *unnoted[] = {[GUEST_MEMORY] = "memory", [GUEST_TASKS] = "pids"};
	char path[32];

	if (note->subject >= GUEST_LIMITS || note->value < 0)
		return false;
	dprintf(MACHINE_FD_LIMITS, "%s", unnoted[note->subject]);
	unnoted[note->subject] = "";
	snprintf(path, sizeof(path), MACHINE_COUNT, (int)note->subject);
	auto_close int count =
		open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
	(void)!ftruncate(count, note->value);
	return true;
}

static bool take_note(const struct note *note, const char *bytes)
{
	switch (note->kind) {
	case NOTE_OPEN:
		return take_opening(note->subject, bytes);
	case NOTE_DATAGRAM:
		return loopback_take_datagram(note, bytes);
	case NOTE_COUNT:
		return take_count(note);
	case NOTE_BOOTED:
		return has_booted = true;
	case NOTE_GOING:
		return is_going = true;
	case NOTE_STANDING:
		if (note->subject != stands)
			return true;
		obstacle.code = 0;
		if (note->value)
			error_set(&obstacle, ERROR_AS_WRITTEN, -EBUSY, "%.*s", (int)note->size,
				  bytes);
		return is_standing = true;
	default:
		return process_take_note(note, bytes);
	}
}

static int start_machine(bool awaits_state, struct error *err)
{
	static const struct serial_side host = {true, take_note, guest_fail};
	int port = machine_start(awaits_state, err);

	if (port >= 0)
		serial_attach(&host, port);
	return port < 0 ? port : 0;
}

static int send_go(bool is_copy, struct error *err)
{
	struct present present = {clock_wall_ms(), .is_copy = is_copy};

	if (getrandom(present.entropy, sizeof(present.entropy), 0) != sizeof(present.entropy))
		return fail(err, -errno, "get entropy for the microVM");
	present.max_files = (uint32_t)MIN(sysconf(_SC_OPEN_MAX), MAX_FILES);
	snprintf(present.host_name, sizeof(present.host_name), "%s", settings.host_name ?: "");
	is_going = false;
	serial_send_ahead((struct note){NOTE_GO, .size = sizeof(present)}, &present);
	return 0;
}

static int let_go(bool is_copy, struct error *err)
{
	if (send_go(is_copy, err) < 0 || guest_await(&is_going, "go on", err) < 0)
		return err->code;
	is_asleep = false;
	loopback_announce(true);
	serial_release();
	return 0;
}

static int await_boot(struct error *err)
{
	if (settings.is_emulated)
		return guest_await(&has_booted, "boot", err);
	int result = await_for(&has_booted, BOOT_WITH_KVM_MS, err);
	if (result == 0)
		return 0;
	return fail_saying(err, result, "the microVM did not boot with KVM: %s; " EMULATION_ADVICE,
			   result == -ETIMEDOUT ? "nothing came of it in 10 s"
						: machine_explain(failure));
}

int guest_boot(struct error *err)
{
	return machine_make_memory(err) ?: start_machine(false, err) ?: await_boot(err) ?: let_go(false, err);
}

void guest_sleep(void)
{
	serial_detach();
	machine_stop();
	failure = NULL;
	is_asleep = true;
	malloc_trim(0);
}

int guest_load(int file, bool is_copy, struct error *err)
{
	serial_hold();
	int result = machine_make_memory(err) ?: state_load_memory(file, err) ?: start_machine(true, err);

	if (result == 0 && (result = state_load_devices(file, err)) < 0) {
		const struct error said = *err;
		result = fail_saying(err, result, "%s", machine_explain(said.message));
	}
	if (result == 0 && (result = let_go(is_copy, err)) == 0)
		return 0;
	guest_sleep();
	return result;
}

void guest_go_on(void)
{
	struct error err;

	if (qmp_greet(&err) < 0 || state_resume(&err) < 0 || send_go(false, &err) < 0)
		guest_fail("it did not go on after a save");
	serial_release();
}

int guest_save(int file, struct error *err)
{
	is_standing = false;
	serial_send((struct note){NOTE_STAND_STILL, ++stands}, NULL);
	serial_hold();
	int result = await_for(&is_standing, STAND_STILL_MS, err);
	if (result == -ETIMEDOUT)
		result = fail(err, result, "have the microVM stand still");
	if (result == 0 && file < 0)
		return 0;
	if (result == 0 && obstacle.code) {
		*err = obstacle;
		result = obstacle.code;
	}
	if (result == 0 && (result = state_save(file, err)) == 0)
		return 0;
	guest_go_on();
	return result;
}
