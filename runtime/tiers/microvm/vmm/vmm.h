/*
 * runcage-vmm, the init of a microVM's container. It runs QEMU and virtiofsd, and is the one
 * process that reads what the agent sends. It has the workload's user, and runs under the
 * allowlist.
 */
#pragma once

#include "base/clock.h"
#include "base/loop.h"
#include "runtime/tiers/microvm/machine.h"
#include "runtime/tiers/microvm/serial/serial.h"

extern struct machine_settings settings;

/* helper.c */

struct helper {
	string_list words;
	/* It keeps these, under their numbers. */
	struct fd_list fds;
	uint64_t capabilities;
	/* Unless 0, its user and group. */
	uint32_t id;
};

void helper_add_words(struct arena *arena, struct helper *helper, const char *text);
/* In a new process, whose standard streams become `console`. */
_Noreturn void helper_execute(struct arena *arena, const struct helper *helper, int console);

/* virtiofsd.c. Returns a connection to it, or a negative errno. */
int virtiofsd_start(struct arena *arena, int console, pid_t *pid);

/* qemu.c: the machine's processes. */

struct machine {
	/* A memfd with the guest's memory, and the socket of QEMU's monitor. */
	int memory, monitor;
	pid_t qemu, virtiofsd;
};
extern struct machine machine;

int machine_make_memory(struct error *err);
/* Returns the serial port. One that `awaits_state` does not boot. */
int machine_start(bool awaits_state, struct error *err);
/* Also frees its memory. */
void machine_stop(void);
/* At a SIGCHLD. Returns whether one of the two has ended. */
bool machine_reap(void);
/* What says best why it has failed, or else `fallback`. */
const char *machine_explain(const char *fallback);

/* console.c: what the guest's kernel, QEMU and virtiofsd print. */

/* Returns the end to write to. */
int console_open(void);
/* The line of a panic or of an agent that gives up, and the last of any kind. Each is empty if
 * there is none. */
const char *console_panic(void);
const char *console_last_line(void);

/* state.c: the machine in a file. */

/* Its processors stay stopped until state_resume(), even after a failure. */
int state_save(int file, struct error *err);
int state_resume(struct error *err);
/* Before machine_start() and after it. */
int state_load_memory(int file, struct error *err);
int state_load_devices(int file, struct error *err);

/* qmp.c: QEMU's monitor. `arguments` is JSON, and `fd` is -1 or is sent along. */
int qmp_greet(struct error *err);
int qmp_call(struct arena *arena, const char *command, const char *arguments, int fd,
	     const struct json **result, struct error *err);

/* guest.c: the life of the guest. */

int guest_boot(struct error *err);
/* A failure of the first leaves it asleep, and of the second going on. */
int guest_load(int file, bool is_copy, struct error *err);
/* With a `file` of -1, it only stands still. */
int guest_save(int file, struct error *err);
/* One of these follows a save. */
void guest_go_on(void);
void guest_sleep(void);

bool guest_is_asleep(void);
/* Notes the first reason for which the guest cannot go on. */
void guest_fail(const char *why);
/* Fails if there is one. */
int guest_check(struct error *err);
/* Turns the loop until `*flag` is set. `what` is what the guest is to do. */
int guest_await(const bool *flag, const char *what, struct error *err);

/* processes.c: the workload's, and their streams. */

/* Returns once it runs. In a copy it is there already, and only gets its streams. */
int process_start_first(struct error *err);
void process_adopt_first(void);
/* Takes the connection and the descriptors of an ORDER_EXEC. */
void process_exec(int connection, struct fd_list *fds, bool has_terminal);
void process_signal_first(int signal);
bool process_take_note(const struct note *note, const char *bytes);
void process_accept_stream(uint32_t channel, const struct opening *opening);

/* loopback.c: shows the guest what listens on the container's loopback, which is egress's relay. */

void loopback_announce(bool even_unchanged);
void loopback_connect(uint32_t channel, struct endpoint endpoint);
bool loopback_take_datagram(const struct note *note, const char *bytes);

/* orders.c */
int orders_start(struct error *err);
