#include "shim/idle/sentry.h"

#include <linux/if_packet.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/title.h"
#include "base/worker.h"
#include "runtime/linux/netlink.h"
#include "runtime/linux/seccomp/filter.h"
#include "shim/idle/traffic.h"

/* A client on the node that says nothing for this long is waiting for the server to speak. */
#define SPEAK_WITHIN_MS 1000
#define LOOK_AGAIN_MS 5
#define ANSWER_WITHIN_MS (SPEAK_WITHIN_MS + 1000)

struct post {
	const struct process_identity *init;
	const struct ports *ports;
	int tap;
	/* Asks about the node's own sockets. */
	int node;
	struct traffic traffic;
};

enum verdict {
	IS_USE,
	IS_UNDECIDED,
	IS_PROBE,
};

/* Returns false if there was any use, or a packet was missed. */
static bool read_packets(struct post *post)
{
	struct tpacket_stats counts;

	for (;;) {
		char packet[TAP_BYTES];
		struct sockaddr_ll way = {};
		ssize_t size = recvfrom(post->tap, packet, sizeof(packet), 0,
					(struct sockaddr *)&way, &(socklen_t){sizeof(way)});
		if (size < 0)
			break;
		if (!traffic_note(&post->traffic, packet, size, way.sll_pkttype == PACKET_OUTGOING))
			return false;
	}
	return getsockopt(post->tap, SOL_PACKET, PACKET_STATISTICS, &counts,
			  &(socklen_t){sizeof(counts)}) == 0 &&
	       counts.tp_drops == 0;
}

/*
 * Anybody can send what a probe sends, but only the node has the other end of a real one. And a
 * client that has closed only its sending half still has its socket, and waits for an answer.
 */
static enum verdict judge(const struct post *post, const struct caller *caller)
{
	struct inet_diag_req_v2 question = {
		.sdiag_family = caller->family,
		.sdiag_protocol = IPPROTO_TCP,
		.id = {.idiag_sport = caller->peer.port,
		       .idiag_dport = caller->own.port,
		       .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
	};
	auto_buffer struct buffer request = {}, replies = {};

	memcpy(question.id.idiag_src, caller->peer.address, sizeof(caller->peer.address));
	memcpy(question.id.idiag_dst, caller->own.address, sizeof(caller->own.address));
	netlink_begin(&request, SOCK_DIAG_BY_FAMILY, 0, &question, sizeof(question));
	if (netlink_call(post->node, &request, &replies) < 0 ||
	    replies.size < NLMSG_LENGTH(sizeof(struct inet_diag_msg)))
		return IS_USE;
	const struct inet_diag_msg *other_end = NLMSG_DATA(netlink_next(&replies, NULL));
	if (other_end->idiag_state == TCP_LISTEN)
		return IS_USE;
	bool has_left = caller->state == CALLER_HAS_CLOSED && other_end->idiag_inode == 0;
	return has_left || caller->state == CALLER_SENT_A_PROBE ? IS_PROBE : IS_UNDECIDED;
}

/* The tap has each packet before the listener does, so it knows of all that were counted there. */
static bool are_all_probes(struct post *post, uint32_t queued)
{
	const int64_t deadline = clock_now_ms() + SPEAK_WITHIN_MS;

	while (read_packets(post) && post->traffic.count >= queued && clock_now_ms() < deadline) {
		enum verdict worst = IS_PROBE;
		for (size_t i = 0; i < post->traffic.count; i++) {
			enum verdict verdict = judge(post, &post->traffic.callers[i]);
			worst = verdict < worst ? verdict : worst;
		}
		if (worst != IS_UNDECIDED)
			return worst == IS_PROBE;
		wait_readable(post->tap, clock_now_ms() + LOOK_AGAIN_MS);
	}
	return false;
}

static bool answer(struct post *post, int shim)
{
	uint32_t queued;

	return recv(shim, &queued, sizeof(queued), 0) == sizeof(queued) &&
	       are_all_probes(post, queued) && send(shim, "", 1, MSG_NOSIGNAL) == 1;
}

static void stand(void *context, int shim)
{
	static const struct permission permissions[] = {
		{SYS_getsockopt, 1, UINT32_MAX, SOL_PACKET},
	};
	struct post *post = context;
	struct error err;

	title_set("runcage-sentry");
	post->node = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	post->tap = tap_open(post->init, post->ports, &err);
	if (post->tap < 0 && post->tap != -ESRCH)
		warning("probes will wake an idle task: %s", err.message);
	if (confine_to_receiving(post->tap, &err) < 0 ||
	    confine(permissions, COUNT_OF(permissions), &err) < 0) {
		warning("an idle task stays awake: %s", err.message);
		return;
	}
	struct pollfd watched[] = {{post->tap, POLLIN}, {shim, POLLIN}};
	while (poll(watched, COUNT_OF(watched), -1) > 0 &&
	       (watched[1].revents ? answer(post, shim) : read_packets(post)))
		continue;
	/* First, since a packet socket takes a while to close. */
	close(shim);
}

int sentry_start(struct sentry *sentry, const struct process_identity *init,
		 const struct ports *ports, struct error *err)
{
	struct post post = {init, ports};
	struct worker worker;

	if (worker_start(&(struct job){stand, &post}, &worker, err) < 0)
		return err->code;
	sentry->pidfd = process_open_pid(worker.pid);
	sentry->ports = *ports;
	sentry->link.fd = worker.socket;
	watch_for(&sentry->link, POLLRDHUP);
	return 0;
}

void sentry_dismiss(struct sentry *sentry)
{
	if (sentry->link.fd < 0)
		return;
	watch_close(&sentry->link);
	process_signal(sentry->pidfd, SIGKILL);
	close_fd(&sentry->pidfd);
	sentry->ports = (struct ports){};
}

bool sentry_saw_only_probes(const struct sentry *sentry, uint32_t queued)
{
	int link = sentry->link.fd;

	return send(link, &queued, sizeof(queued), MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(queued) &&
	       wait_readable(link, clock_now_ms() + ANSWER_WITHIN_MS) == 0 &&
	       recv(link, &(char){0}, 1, MSG_DONTWAIT) == 1;
}
