/* Files on their way out of a sandbox (download.c) and into its workspace (upload.c). */
#pragma once

#include "sandbox/call/call.h"

/* Each file is listed, and copied into a folder of the host. */
struct download {
	struct arena *arena;
	struct file_report *report;
	/* -1 if the files are only listed. */
	int folder;
	/* What the files may still add up to. */
	uint64_t budget;
	/* Unless NULL, all that comes is this or lies beneath it, and goes by `new_name`. */
	const char *name, *new_name;
	/* Whether `name` is a file, so that nothing can lie beneath it. */
	bool is_one_file;
	struct draft draft;
	const char *draft_path;
	/* The first that was the host's fault. */
	struct error failure;
	/* As in the FRAME_DONE. */
	int64_t moment;
};

struct download download_into(const struct guest *guest, int folder, struct file_report *report);
void download_close(struct download *download);
#define auto_download __attribute__((cleanup(download_close)))

/* For an entry or its content. A file that cannot be copied is moved to the skipped ones. */
void download_take(struct download *download, const struct message_buffer *message);
/* Fails, now that all have been tried, if one could not be written. */
int download_conclude(struct download *download, struct guest *guest, struct error *err);

/* Has the changed files copied to this folder of the host, unless it is NULL. It is made. */
int guest_choose_output(struct guest *guest, const char *path, struct error *err);
/* What a request has to say for the changes to be tracked, and listed or copied if so wanted. */
unsigned download_flags(const struct guest *guest, bool lists, bool is_last);

/*
 * Copies the changes that have not been reported to the guest's output folder, if there is one.
 * With no `report`, they only count as reported.
 */
int guest_get_changes(struct guest *guest, struct file_report *report, struct error *err);
/* In an image, taking note of the files can take long, which is not to be on a command's time. */
int guest_prepare_changes(struct guest *guest, struct error *err);
/* Has the guest make the working folder again, if that is missing. */
int guest_make_workspace(struct guest *guest, struct error *err);
/* Tells the guest of what a stand-in has put there: see REQUEST_CHANGES. `paths` may be NULL. */
int guest_accept(struct guest *guest, const struct buffer *paths, struct error *err);
/*
 * Copies a file or a folder to the host's `path`, as cp would. `name` is in the workspace, or for
 * a guest of LEVEL_JOBS, absolute.
 */
int guest_get(struct guest *guest, const char *name, const char *path, struct file_report *report,
	      struct error *err);
/* Writes one file's content to `stream`. */
int guest_get_content(struct guest *guest, const char *name, int stream, struct error *err);

struct input {
	const char *path;
	/* Relative to the workspace. A lone input for a guest of LEVEL_JOBS may have an absolute
	 * one. */
	const char *name;
	/* Unless NULL, a descriptor to read a file's content from. `path` is then for messages. */
	const int *stream;
};
typedef ARRAY(struct input) input_list;

/* Reads PATH[:NAME], and checks that PATH is a file or a folder. */
int input_parse(struct arena *arena, const char *text, struct input *input, struct error *err);
int inputs_parse(struct arena *arena, const string_list *texts, input_list *inputs,
		 struct error *err);

/* A file takes the place of what has its name, once it is whole. */
int guest_put(struct guest *guest, const input_list *inputs, struct error *err);
