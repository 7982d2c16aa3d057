/*
 * Where a created container waits for `start`: two FIFOs in its state folder. The init reads a
 * byte from one, and reports on the other if it cannot execute its program. Both close when it
 * does, so the kernel itself knows whether a container still waits, whoever was killed when.
 */
#pragma once

#include "base/error.h"

/* The init's ends. */
struct gate {
	int go;
	int report;
};

/* Makes a gate that is still GATE_BEING_MADE, until gate_publish(). */
int gate_make(int dir, struct gate *gate, struct error *err);
int gate_publish(int dir, struct error *err);
void gate_close(struct gate *gate);

enum gate_state {
	GATE_BEING_MADE,
	GATE_WAITING,
	GATE_PASSED
};
enum gate_state gate_state(int dir);

/* In the init. */
int gate_wait(const struct gate *gate, struct error *err);

/*
 * Lets the init pass, and returns once it has executed its program or failed to. `hooked_init` is
 * -1, or the pidfd of an init that may hang in a hook: then an interrupt ends the wait too.
 */
int gate_open(int dir, int hooked_init, struct error *err);
