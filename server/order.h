/*
 * What the two halves of the server say to each other. The front, which has no privileges, sends
 * the broker one socket for each request, and gets a worker at its other end. On that socket it
 * sends orders, as packets, and each gets one answer. The first is ORDER_HELLO, whose credentials
 * decide what the others may be. The front has no keys, and no way to name an option of a session.
 *
 * An answer's kind is ANSWER_DONE or a negative errno, which comes with a FIELD_MESSAGE.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "sandbox/stream/packet.h"

/* The descriptors that the front starts with. For `mcp` it has only the first. */
enum front_descriptor {
	FRONT_FD_BROKER = 3,
	FRONT_FD_LISTENER,
	/* Empty without TLS. */
	FRONT_FD_CERTIFICATE,
	FRONT_FD_PRIVATE_KEY,
	FRONT_FD_END,
};

#define MAX_PEM_BYTES (1 << 20)
#define MAX_CONNECTIONS 1024
#define ORDER_MAX_BYTES (20 << 20)
#define ANSWER_MAX_BYTES (256 << 20)
#define MAX_FORKS 20
#define MAX_VARIABLES 4096

/* An id is one of these, the number of its replica in two hex digits, and 32 more such digits. */
#define SANDBOX_ID_MARK 's'
#define SNAPSHOT_ID_MARK 't'
#define ID_LENGTH 35
#define MAX_REPLICAS 256
#define KEY_PREFIX "e2b_"
#define TOKEN_PREFIX "rct_"

static inline bool is_id(const char *text)
{
	return (*text == SANDBOX_ID_MARK || *text == SNAPSHOT_ID_MARK) &&
	       strspn(text + 1, "0123456789abcdef") == ID_LENGTH - 1 && !text[ID_LENGTH];
}

/* The errnos that have a meaning of their own here. */
#define NOT_AUTHENTICATED (-EKEYREJECTED)
#define NO_SUCH_SANDBOX (-EIDRM)
#define OVER_QUOTA (-EDQUOT)
#define SERVER_IS_FULL (-EUSERS)

/* What credentials are good for. Each includes those before it. */
enum access {
	ACCESS_NONE,
	/* The id of a sandbox that was made public. */
	ACCESS_PORTS,
	/* Its traffic token, which is all that the SDK sends for its contexts. */
	ACCESS_CONTEXTS,
	ACCESS_SANDBOX,
	ACCESS_KEY,
};

/* In brackets: what the answer has. A description is the fields from FIELD_ID to FIELD_IS_ASLEEP.
 */
enum order_kind {
	/* The fields of credentials, and perhaps a sandbox. [FIELD_TENANT and a description] */
	ORDER_HELLO,
	/* FIELD_REPLICA. [a socket] */
	ORDER_DIAL_PEER,

	/* Makes it the request's sandbox. [a description] */
	ORDER_CREATE,
	/* [a FIELD_ITEM for each] */
	ORDER_LIST,
	ORDER_LIST_SNAPSHOTS,
	/* FIELD_NAME, which may be an id. */
	ORDER_DELETE_SNAPSHOT,

	ORDER_KILL,
	/* FIELD_TIMEOUT. Resuming only ever extends it. */
	ORDER_SET_TIMEOUT,
	ORDER_RESUME,
	ORDER_PAUSE,
	/* [FIELD_CPU_PERMILLE to FIELD_DISK_USED] */
	ORDER_MEASURE,

	/* The rest wake the sandbox, and fail if it is paused. */
	ORDER_PING,
	/* FIELD_COUNT and FIELD_TIMEOUT. [a FIELD_ITEM for each] */
	ORDER_FORK,
	/* FIELD_NAME. [a description] */
	ORDER_SNAPSHOT,
	ORDER_SET_NETWORK,
	/*
	 * FIELD_WORD, or else FIELD_CODE. Two descriptors may come along for the output, and then
	 * an ANSWER_BEGUN is sent first. Closing the socket cancels it. [the fields of a verdict]
	 */
	ORDER_CALL,
	/* FIELD_WORD. [FIELD_JOB, FIELD_PID] */
	ORDER_START_JOB,
	/* FIELD_JOB and two descriptors. [the fields of a verdict] */
	ORDER_READ_JOB,
	/* FIELD_JOB and FIELD_ACTION, and a descriptor to feed it from. [FIELD_PID] */
	ORDER_CONTROL_JOB,
	ORDER_SIGNAL_JOB,
	/* [FIELD_ITEM, as for REQUEST_RUNNING_JOBS] */
	ORDER_LIST_JOBS,
	/* FIELD_USER. [a stream to the file tool] */
	ORDER_OPEN_FILES,
	/* FIELD_PORT. [a stream for port_await()] */
	ORDER_OPEN_PORT,
	/* [a FIELD_ITEM for each, with FIELD_CONTEXT, FIELD_LANGUAGE and FIELD_FOLDER] */
	ORDER_LIST_CONTEXTS,
	ORDER_ADD_CONTEXT,
	ORDER_RESTART_CONTEXT,
	ORDER_REMOVE_CONTEXT,
	ORDER_KINDS,
};

enum answer_kind {
	ANSWER_DONE,
	ANSWER_BEGUN,
};

/* Times are in milliseconds, since 1970 where they name a moment. A flag is a number. */
enum field {
	FIELD_MESSAGE,
	/* A packet's body. */
	FIELD_ITEM,
	FIELD_TENANT,
	FIELD_REPLICA,

	FIELD_KEY,
	FIELD_ACCESS,
	/* These sign an ORDER_OPEN_FILES, along with FIELD_USER. */
	FIELD_SIGNATURE,
	FIELD_PATH,
	FIELD_OPERATION,
	FIELD_EXPIRY,
	/* A key's creates with the same one give the same sandbox. It can stand for FIELD_ID. */
	FIELD_REQUEST_KEY,

	FIELD_ID,
	FIELD_TEMPLATE,
	FIELD_ACCESS_TOKEN,
	FIELD_TRAFFIC_TOKEN,
	FIELD_STARTED_AT,
	FIELD_ENDS_AT,
	FIELD_MILLICPUS,
	FIELD_MEMORY,
	FIELD_DISK,
	/* By turns a key and its value. */
	FIELD_METADATA,
	FIELD_PAUSES_AT_END,
	FIELD_AUTO_RESUME,
	FIELD_IS_PUBLIC,
	FIELD_HAS_ALLOW_LIST,
	FIELD_ALLOW,
	FIELD_DENY,
	FIELD_RULE_HOST,
	/* Of a snapshot. */
	FIELD_NAME,
	FIELD_SOURCE,
	FIELD_IS_PAUSED,
	FIELD_IS_ASLEEP,

	/* The lines of the FIELD_RULE_HOST of the same number. */
	FIELD_RULE_HEADERS,
	FIELD_NO_INTERNET,
	FIELD_TIMEOUT,
	/* Without that one. It is cut to the template's lifetime, where that one is refused. */
	FIELD_USUAL_TIMEOUT,
	FIELD_FILES_ONLY,
	/* The sandbox ends with its worker, or the job with its reader. */
	FIELD_IS_PASSING,
	FIELD_COUNT,

	FIELD_CPU_PERMILLE,
	FIELD_MEMORY_USED,
	FIELD_MEMORY_CACHED,
	FIELD_DISK_USED,

	FIELD_WORD,
	FIELD_CODE,
	FIELD_VARIABLE,
	FIELD_FOLDER,
	FIELD_USER,
	FIELD_CONTEXT,
	FIELD_LANGUAGE,
	FIELD_WANTS_VERDICT,
	FIELD_JOB,
	FIELD_PID,
	FIELD_BOOKMARK,
	FIELD_FOLLOWS,
	FIELD_TAKES_INPUT,
	FIELD_HAS_TERMINAL,
	FIELD_ROWS,
	FIELD_COLUMNS,
	FIELD_ACTION,
	FIELD_PORT,

	/* All of it as JSON, in place of the fields below. */
	FIELD_VERDICT,
	FIELD_STATUS,
	FIELD_EXIT_CODE,
	FIELD_SIGNAL,
	FIELD_EXPLANATION,
	FIELD_STATE_LOST,
	/* As JSON, if there are any. */
	FIELD_DENIED_HOSTS,
	FIELD_STDOUT,
	FIELD_STDERR,
	/* And one for each enum reply_field after it. */
	FIELD_REPLY,
};
