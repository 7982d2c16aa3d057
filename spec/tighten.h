/* Holds a config to a profile. Pure: what it needs of the host comes in as facts. */
#pragma once

#include "spec/host_facts.h"
#include "spec/profile.h"

/* One line of `explain`. */
struct change {
	const char *field;
	const char *asked;
	const char *given;
	const char *reason;
	bool refused;
	/* Whether no engine asks for this by default, so that somebody should be told. Not stored.
	 */
	bool was_deliberate;
};
typedef ARRAY(struct change) change_list;

extern const struct schema change_list_schema;

/* Changes `config` in place and lists every change and refusal. Fails with the first refusal. */
int tighten_config(struct arena *arena, const struct profile *profile,
		   const struct host_facts *facts, struct oci_config *config, change_list *changes,
		   struct error *err);

/* A warning for each change to what somebody asked for on purpose. */
string_list spell_deliberate_changes(struct arena *arena, const struct profile *profile,
				     const change_list *changes);

/* Whether an engine may give it unasked. */
bool capability_is_usual(int number);

#define TIMEOUT_ANNOTATION "org.runcage.timeout"

/* The time limit of an effective config, with the profile's taken into account; zero is none. */
uint64_t config_timeout_ms(const struct oci_config *config);

/* The largest file that the first process may write. */
uint64_t config_file_size_limit(const struct oci_config *config);

/* For `exec` in a container whose effective config is `config`. */
int tighten_process(struct arena *arena, const struct profile *profile,
		    const struct host_facts *facts, const struct oci_config *config,
		    struct oci_process *process, struct error *err);

/* For `update`: `update` holds only what is to change. */
int tighten_update(struct arena *arena, const struct profile *profile,
		   const struct oci_config *config, struct oci_resources *update,
		   struct error *err);
