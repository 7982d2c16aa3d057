/*
 * What passes between the monitor and the two processes of runcage-egress. The relay sits in the
 * container's network and reads the workload's bytes. The dialer sits outside, and alone can
 * connect. Neither the dialer nor the monitor trusts the relay.
 */
#pragma once

#include "spec/egress_rules.h"

/* The descriptors that runcage-egress starts with. */
enum egress_descriptor {
	/* To the monitor. The relay ends when its own is shut, and the dialer after it. */
	EGRESS_FD_DIALER_REPORTS = 3,
	EGRESS_FD_RELAY_REPORTS,
	EGRESS_FD_INNER_NETWORK,
	EGRESS_FD_OUTER_NETWORK,
	/* The files to resolve names by. */
	EGRESS_FD_RESOLV_CONF,
	EGRESS_FD_HOSTS,
	EGRESS_FD_END,
};

/* Its arguments are the allowed hosts, the allowed ranges and the names looked up, in that order.
 */
#define EGRESS_RANGES_FOLLOW "ranges:"
#define EGRESS_NAMES_FOLLOW "names:"

#define EGRESS_MAX_CONNECTIONS 256
#define EGRESS_MAX_LISTENERS 256
/* Few enough that the requests and the replies always fit in their socket's buffer. */
#define EGRESS_MAX_DIALS 64

/*
 * Each relay takes one /16 of 127.64.0.0/10, as the containers of a pod share a loopback. It
 * answers DNS at .0.53, and gives each allowed name an address from .1.0 on. All in host order.
 */
#define EGRESS_FIRST_BLOCK 0x7f400000U
#define EGRESS_BLOCK_SIZE 0x10000U
#define EGRESS_BLOCKS 64
#define EGRESS_RESOLVER 53

enum report_kind {
	/* Once a process is set up. The relay's `address` is its block. */
	REPORT_READY,
	REPORT_FAILED,
	/* The relay has given `address` to `host`. */
	REPORT_NAMED,
	REPORT_REFUSED,
	/* Counts only from the dialer. */
	REPORT_ALLOWED,
};

struct egress_report {
	enum report_kind kind;
	uint32_t address;
	/* 0 for a name that was only looked up. */
	uint16_t port;
	char host[HOST_NAME_SIZE + 1];
	char remote[INET6_ADDRSTRLEN];
	char reason[160];
};

struct dial_request {
	uint32_t id;
	uint16_t port;
	char host[HOST_NAME_SIZE];
};

/* Comes with the connected socket, or with none. */
struct dial_reply {
	uint32_t id;
};

void report_send(int monitor, const struct egress_report *report);

/* `remote` and `reason` may be NULL. */
void report_connection(int monitor, enum report_kind kind, const char *host, uint16_t port,
		       const char *remote, const char *reason);
