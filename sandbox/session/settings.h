/* session.json in a container's folder: what makes it a session, and holds for each call. */
#pragma once

#include "runtime/state/container.h"
#include "sandbox/options.h"

#define SESSION_FILE "session.json"
#define SESSION_VERSION 1
/* Locked by whoever wakes the session. */
#define SESSION_WAKE_LOCK "wake.lock"
/* Made before a session with a disk is killed to be deleted, so that no call starts it again. */
#define SESSION_CLOSING "closing"

struct interpreter {
	const char *name;
	/* One of Jupyter's, or NULL for the built-in interpreter. */
	const char *kernel;
	/* What the guest knows it by. The default one has 0. */
	uint16_t number;
	/* Where it starts, or NULL for the working folder. */
	const char *folder;
};
typedef ARRAY(struct interpreter) interpreter_list;

struct session_settings {
	uint32_t version;
	/* Whether it has a default interpreter, and that one's kernel. */
	bool python;
	const char *kernel;
	/* Whether that one's driver is new enough for a third word: see interpreter/protocol.py. */
	bool takes_wishes;
	interpreter_list other_interpreters;
	const char *preload;
	uint64_t idle_pause_ms;
	uint64_t lifetime_ms;
	/* When that is up: from the record, unless an earlier release opened the session. */
	optional_i64 ends_at;
	/* Its `output` is unused: the default for that depends on the call. */
	struct call_limits limits;
	optional_u64 max_output;
	/* Absolute: where the files that a call makes or changes are copied to. */
	const char *output;
};

extern const struct schema session_settings_schema;

/* For its record. A lifetime that has not begun counts from now. */
struct timers session_timers(const struct session_settings *settings, const char *criu);

int session_settings_read(const struct container *container, struct session_settings *settings,
			  struct error *err);
int session_settings_write(const struct container *container,
			   const struct session_settings *settings, struct error *err);
