/* The messages of /process.Process/, in one struct, since their keys do not collide. */
#pragma once

#include "server/front/e2b/e2b.h"

struct process_message {
	struct process_part {
		const char *program, *folder, *tag;
		string_list arguments;
		string_map variables;
		uint32_t pid;
	} process;
	optional_bool has_input;
	struct terminal_part {
		struct size_part {
			uint16_t rows, columns;
		} size;
	} * terminal;
	struct input_part {
		const char *bytes;
	} input;
	const char *signal;
	/* In a stream of input. */
	struct process_message *start, *data;
};

extern const struct schema process_message_schema;

/* Names the process, and gives a terminal's size. */
int order_add_process(struct packet *order, const struct process_message *message,
		      struct error *err);
/* Puts a failure about a job into E2B's words. */
int process_fail(const struct process_message *message, struct error *err);
