/* The names that a config may use for the kernel's constants. `features` lists them. */
#pragma once

#include "base/arena.h"

struct named_value {
	const char *name;
	int value;
};

/* Each is ended by an entry with no name. */
extern const struct named_value rlimit_names[], scheduler_policy_names[], scheduler_flag_names[],
	io_class_names[], personality_names[], memory_policy_names[], memory_policy_flag_names[],
	propagation_names[];

/* NULL if the table lacks the name. */
const struct named_value *named_value_find(const struct named_value *table, const char *name);

/* The value of a name, or the bits of several, or a negative errno. `field` is for the message. */
int named_value_of(const struct named_value *table, const char *field, const char *name,
		   struct error *err);
int named_flags_of(const struct named_value *table, const char *field, const string_list *names,
		   struct error *err);

string_list mount_option_names(struct arena *arena);
