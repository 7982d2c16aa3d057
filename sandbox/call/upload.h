/* Files and folders of the host, on their way into a sandbox's workspace. */
#pragma once

#include "sandbox/call/call.h"

struct input {
	const char *path;
	/* Relative to the workspace. */
	const char *name;
};
typedef ARRAY(struct input) input_list;

/* Reads PATH[:NAME], and checks that PATH is a file or a folder. */
int input_parse(struct arena *arena, const char *text, struct input *input, struct error *err);
int inputs_parse(struct arena *arena, const string_list *texts, input_list *inputs,
		 struct error *err);

/* A file takes the place of what has its name, once it is whole. */
int guest_put(struct guest *guest, const input_list *inputs, struct error *err);
