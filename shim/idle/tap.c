/* The sentry's packet socket. The kernel picks the packets, so other traffic is never copied. */
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "shim/idle/sentry.h"

#define LOAD(how, offset) BPF_STMT(BPF_LD | (how), (uint32_t)(offset))
/* Jumps over `yes` instructions if it is equal, and otherwise over `no`. */
#define IF_EQUAL(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
#define SKIP(count) BPF_STMT(BPF_JMP | BPF_JA, count)
#define KEEP(bytes) BPF_STMT(BPF_RET | BPF_K, bytes)

/* Drops all but TCP, keeps what may be a refusal, and loads the port of the container's end. */
static const struct sock_filter find_port[] = {
	LOAD(BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PROTOCOL),
	IF_EQUAL(ETH_P_IP, 0, 3),
	BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
	LOAD(BPF_B | BPF_ABS, offsetof(struct iphdr, protocol)),
	SKIP(3),
	IF_EQUAL(ETH_P_IPV6, 0, 3),
	BPF_STMT(BPF_LDX | BPF_IMM, sizeof(struct ip6_hdr)),
	LOAD(BPF_B | BPF_ABS, offsetof(struct ip6_hdr, ip6_nxt)),
	IF_EQUAL(IPPROTO_TCP, 1, 0),
	KEEP(0),
	LOAD(BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
	IF_EQUAL(PACKET_OUTGOING, 0, 5),
	LOAD(BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
	IF_EQUAL(TH_RST | TH_ACK, 0, 1),
	KEEP(TAP_BYTES),
	LOAD(BPF_H | BPF_IND, offsetof(struct tcphdr, th_sport)),
	SKIP(1),
	LOAD(BPF_H | BPF_IND, offsetof(struct tcphdr, th_dport)),
};

static int attach_filter(int tap, const struct ports *ports)
{
	struct sock_filter code[COUNT_OF(find_port) + 2UL * MAX_PORTS + 1];
	struct sock_fprog program = {COUNT_OF(find_port), code};

	memcpy(code, find_port, sizeof(find_port));
	for (size_t i = 0; i < ports->count; i++) {
		code[program.len++] = (struct sock_filter)IF_EQUAL(ports->numbers[i], 0, 1);
		code[program.len++] = (struct sock_filter)KEEP(TAP_BYTES);
	}
	code[program.len++] = (struct sock_filter)KEEP(0);
	return or_errno(setsockopt(tap, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
}

int tap_open(const struct process_identity *init, const struct ports *ports, struct error *err)
{
	const struct sockaddr_ll everywhere = {AF_PACKET, htons(ETH_P_ALL)};
	auto_close int pidfd = process_open(init);

	if (pidfd < 0 || setns(pidfd, CLONE_NEWNET) < 0)
		return fail(err, pidfd < 0 ? pidfd : -errno, "enter its network namespace");
	/* Nothing arrives until it is bound. */
	auto_close int tap = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (tap < 0 || attach_filter(tap, ports) < 0 ||
	    bind(tap, (const struct sockaddr *)&everywhere, sizeof(everywhere)) < 0)
		return fail(err, -errno, "open a packet socket");
	return take_fd(&tap);
}
