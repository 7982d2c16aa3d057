/*
 * The two processes of runcage-egress, and what passes between them and the monitor. The relay sits
 * in the container's network and reads the workload's bytes. The dialer sits outside, and alone can
 * connect. Neither the dialer nor the monitor trusts the relay.
 */
#pragma once

#include "runtime/tiers/gvisor/network/relay_addresses.h"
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
	/* Only runcage-egress-tls has the rest. The first two are the files of secrets.h. */
	EGRESS_FD_IDENTITY = EGRESS_FD_END,
	EGRESS_FD_TRUST,
	/* Copies of the host's authorities, of egressCa, and of each injected host's file. */
	EGRESS_FD_HOSTS_AUTHORITIES,
	EGRESS_FD_MORE_AUTHORITIES,
	EGRESS_FD_FIRST_HEADERS,
};

#define AUTHORITIES_MAX_BYTES (4 << 20)

/* Its arguments: the allowed hosts, the allowed ranges, the names looked up, and HOST=FILE. */
#define EGRESS_RANGES_FOLLOW "ranges:"
#define EGRESS_NAMES_FOLLOW "names:"
#define EGRESS_INJECTED_FOLLOW "injected:"
/* Comes before all of those, if the workload's packets arrive over a link. */
#define EGRESS_LINKED "linked:"

#define EGRESS_MAX_CONNECTIONS 256
#define EGRESS_MAX_LISTENERS 256
/* Few enough that the requests and the replies always fit in their socket's buffer. */
#define EGRESS_MAX_DIALS 64

enum report_kind {
	/* Once a process is set up. The relay's `address` is its block. */
	REPORT_READY,
	REPORT_FAILED,
	/* The relay has given `address` to `host`. */
	REPORT_NAMED,
	REPORT_REFUSED,
	/* Counts only from the dialer. */
	REPORT_ALLOWED,
	/* The client has left before there was anything to refuse or to allow. */
	REPORT_ABANDONED,
};

struct egress_report {
	enum report_kind kind;
	uint32_t address;
	/* 0 for a name that was only looked up. */
	uint16_t port;
	char host[HOST_NAME_SIZE + 1];
	char remote[INET6_ADDRSTRLEN];
	char reason[160];
	/* As clock_now_us() had it. */
	int64_t sent_at;
};

struct dial_request {
	uint32_t id;
	uint16_t port;
	char host[HOST_NAME_SIZE];
};

/* Comes with the connected socket, or with none. */
struct dial_reply {
	uint32_t id;
	/* Whether the address is in an allowed private range. */
	uint32_t is_private;
};

/* These wait rather than lose a report. `remote` and `reason` may be NULL. */
void report_send(const struct egress_report *report);
void report_connection(enum report_kind kind, const char *host, uint16_t port, const char *remote,
		       const char *reason);

enum egress_role {
	ROLE_RELAY = 1 << 0,
	ROLE_DIALER = 1 << 1,
	ROLE_RELAY_WITH_TLS = 1 << 2,
};

/* Leaves no capability, no root, and only the role's system calls: no file can be opened. */
int egress_confine(enum egress_role role, struct error *err);

/* Sets headers on requests. A program of its own has it, so that plain egress loads no OpenSSL. */
struct interceptor;

/* `interceptor` may be NULL, here and in the next. */
int egress_main(char **arguments, const struct interceptor *interceptor);
/* Returns once the monitor has shut its socket, and what the clients sent has gone out. */
int relay_run(const struct egress_rules *rules, const string_list *looked_up, bool is_linked,
	      int dialer, const struct interceptor *interceptor, struct error *err);
/* Returns once the relay has ended. `routes` are of the host's network and the one dialled from. */
void dialer_run(const struct egress_rules *rules, int relay, const int routes[2]);

/* By IANA's registries of special-purpose addresses. Pure, like the next. */
bool address_is_global(const struct ip_address *address);
bool address_is_allowed_private(const struct egress_rules *rules, const struct ip_address *address);
/* Whether a packet for it would stay in the network of that netlink socket. In doubt, yes. */
bool address_is_own(int routes, const struct ip_address *address);

#define MAX_ADDRESSES 16

/* Starts as `{done, context}`. */
struct lookup {
	void (*done)(void *context);
	void *context;
	/* Why there is no address. */
	const char *failure;
	size_t count;
	struct ip_address addresses[MAX_ADDRESSES];
};

/* Reads resolv.conf and the hosts file now, and no file later. */
int resolver_open(struct error *err);

/* Asks for exactly this name, in no search domain. It may be done before this returns. */
void resolver_start(const char *name, struct lookup *lookup);
