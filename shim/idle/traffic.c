#include "shim/idle/traffic.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>

#define PROBE_HEADER "\r\nUser-Agent: kube-probe/"

struct segment {
	int family;
	struct tcp_end from, to;
	uint8_t flags;
	uint32_t sequence;
	const char *data;
	size_t size;
};

/* Leaves `data` at the TCP header. */
static bool read_ip(const char *packet, size_t size, struct segment *segment)
{
	union {
		struct iphdr v4;
		struct ip6_hdr v6;
	} header;
	size_t start, length;

	if (size < sizeof(header))
		return false;
	memcpy(&header, packet, sizeof(header));
	if (header.v4.version == 4) {
		segment->family = AF_INET;
		segment->from.address[0] = header.v4.saddr;
		segment->to.address[0] = header.v4.daddr;
		start = header.v4.ihl * 4UL;
		length = ntohs(header.v4.tot_len);
	} else {
		segment->family = AF_INET6;
		memcpy(segment->from.address, &header.v6.ip6_src, sizeof(struct in6_addr));
		memcpy(segment->to.address, &header.v6.ip6_dst, sizeof(struct in6_addr));
		start = sizeof(header.v6);
		length = start + ntohs(header.v6.ip6_plen);
	}
	/* A short frame is padded, and a long one comes cut. */
	size = MIN(size, length);
	if (size < start)
		return false;
	segment->data = packet + start;
	segment->size = size - start;
	return true;
}

static bool read_tcp(struct segment *segment)
{
	struct tcphdr header;

	if (segment->size < sizeof(header))
		return false;
	memcpy(&header, segment->data, sizeof(header));
	size_t start = header.th_off * 4UL;
	if (segment->size < start)
		return false;
	segment->from.port = header.th_sport;
	segment->to.port = header.th_dport;
	segment->flags = header.th_flags;
	segment->sequence = header.th_seq;
	segment->data += start;
	segment->size -= start;
	return true;
}

static bool starts_with(const struct segment *segment, const char *text)
{
	return segment->size >= strlen(text) && memcmp(segment->data, text, strlen(text)) == 0;
}

static bool is_probe(const struct segment *request)
{
	return starts_with(request, "GET ") &&
	       memmem(request->data, request->size, PROBE_HEADER, strlen(PROBE_HEADER));
}

/* The kubelet takes any status from 200 to 399 for a success. */
static bool is_success(const struct segment *answer)
{
	return starts_with(answer, "HTTP/1.1 2") || starts_with(answer, "HTTP/1.0 2") ||
	       starts_with(answer, "HTTP/1.1 3") || starts_with(answer, "HTTP/1.0 3");
}

static struct caller *find(struct traffic *traffic, const struct tcp_end *peer,
			   const struct tcp_end *own)
{
	for (struct caller *caller = traffic->callers; caller < traffic->callers + traffic->count;
	     caller++)
		if (memcmp(&caller->peer, peer, sizeof(*peer)) == 0 &&
		    memcmp(&caller->own, own, sizeof(*own)) == 0)
			return caller;
	return NULL;
}

static void forget(struct traffic *traffic, struct caller *caller)
{
	*caller = traffic->callers[--traffic->count];
}

static bool note_answer(struct traffic *traffic, const struct segment *answer)
{
	struct caller *caller = find(traffic, &answer->to, &answer->from);

	/* Nobody listens on that port (RFC 9293, 3.10.7.1), and this container may be about to. */
	if (answer->flags == (TH_RST | TH_ACK) && answer->sequence == 0)
		return false;
	if (!caller || (answer->size == 0 && !(answer->flags & (TH_FIN | TH_RST))))
		return true;
	bool has_failed = caller->state == CALLER_SENT_A_PROBE && !is_success(answer);
	forget(traffic, caller);
	return !has_failed;
}

static bool note_call(struct traffic *traffic, const struct segment *call)
{
	struct caller *caller = find(traffic, &call->from, &call->to);

	if (call->size > 0 && !is_probe(call))
		return false;
	if (!caller && call->flags & TH_SYN) {
		if (traffic->count == MAX_CALLERS)
			return false;
		caller = &traffic->callers[traffic->count++];
		*caller = (struct caller){call->family, call->from, call->to};
	}
	if (!caller)
		return true;
	if (call->flags & TH_RST)
		forget(traffic, caller);
	else if (call->size > 0)
		caller->state = CALLER_SENT_A_PROBE;
	else if (call->flags & TH_FIN && caller->state == CALLER_IS_SILENT)
		caller->state = CALLER_HAS_CLOSED;
	return true;
}

bool traffic_note(struct traffic *traffic, const void *packet, size_t size, bool is_answer)
{
	struct segment segment = {};

	return read_ip(packet, size, &segment) && read_tcp(&segment) &&
	       (is_answer ? note_answer : note_call)(traffic, &segment);
}
