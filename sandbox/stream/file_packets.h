/*
 * The packets of the file tool, which is the guest's program run as one of the sandbox's users:
 * see REQUEST_FILES. It greets with FILE_DONE, and then answers one packet at a time. A failure is
 * a packet whose kind is a negative errno. A path may be relative, or start with "~/".
 *
 * The workload can take the tool's place, so only a process without privileges may read these.
 */
#pragma once

/* Arguments of the guest's program. `watch PATH FLAGS` is run as a job, and writes FILE_EVENTs. */
#define FILE_TOOL "files"
#define WATCH_TOOL "watch"
#define WATCH_RECURSIVE "r"
#define WATCH_WITH_ENTRIES "e"

#define FILE_PACKET_MAX_BYTES (1 << 20)

enum file_packet {
	FILE_DONE,
	/* Describes a file: the fields from FILE_PATH to FILE_ATTRIBUTE. */
	FILE_ENTRY,
	/* These three are answered with an entry. */
	FILE_STAT,
	FILE_MAKE_FOLDER,
	FILE_MOVE,
	FILE_REMOVE,
	/* An entry for each file down to FILE_DEPTH, and then a FILE_DONE. */
	FILE_LIST,
	/* An entry, and then as many bare bytes as that says. */
	FILE_READ,
	/* FILE_DATAs follow, and a FILE_DONE. The entry says that the file is whole, and synced. */
	FILE_WRITE,
	/* Its body is bare bytes, of any size. */
	FILE_DATA,
	/* FILE_NAME and FILE_CHANGE, and perhaps an entry's fields. A FILE_DONE comes first. */
	FILE_EVENT,
};

enum file_field {
	FILE_PATH,
	FILE_MODE,
	FILE_SIZE,
	/* In nanoseconds since 1970. */
	FILE_MODIFIED,
	FILE_OWNER,
	FILE_GROUP,
	/* Of a link. */
	FILE_TARGET,
	/* NAME=VALUE, kept in an extended attribute. */
	FILE_ATTRIBUTE,
	FILE_DESTINATION,
	FILE_DEPTH,
	/* Relative to the folder that is watched. */
	FILE_NAME,
	FILE_CHANGE,
};

enum file_change {
	CHANGE_CREATE,
	CHANGE_WRITE,
	CHANGE_REMOVE,
	CHANGE_RENAME,
	CHANGE_CHMOD,
	CHANGE_KINDS,
};
