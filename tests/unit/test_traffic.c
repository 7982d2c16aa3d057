/* How the sentry reads packets, and what it cannot do with its tap. */
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/linux/seccomp/filter.h"
#include "shim/idle/traffic.h"
#include "tests/unit/unit.h"

#define PROBE "GET /health HTTP/1.1\r\nHost: pod\r\nUser-Agent: kube-probe/1.34\r\n\r\n"

/* With padding at its end, as a short frame has. */
static bool note(struct traffic *traffic, bool is_answer, uint16_t peer, uint8_t flags,
		 const char *data)
{
	struct {
		struct iphdr ip;
		struct tcphdr tcp;
		char data[128];
	} packet = {{.version = 4, .ihl = 5, .tot_len = htons(40 + strlen(data))},
		    {.th_sport = is_answer ? 80 : peer,
		     .th_dport = is_answer ? peer : 80,
		     .th_off = 5,
		     .th_flags = flags}};

	memcpy(packet.data, data, strlen(data) + 1);
	return traffic_note(traffic, &packet, sizeof(packet), is_answer);
}

TEST(traffic_of_a_probe_is_use_only_if_it_fails)
{
	static const struct {
		uint8_t flags;
		const char *data;
		bool passes;
	} answers[] = {
		{TH_ACK, "HTTP/1.1 200 OK", true},    {TH_ACK, "HTTP/1.0 204 ", true},
		{TH_ACK, "HTTP/1.1 302 Found", true}, {TH_ACK, "HTTP/1.1 404 ", false},
		{TH_ACK, "HTTP/1.1 503 ", false},     {TH_ACK, "-ERR", false},
		{TH_FIN | TH_ACK, "", false},	      {TH_RST, "", false},
	};

	for_each_in_array(answer, answers) {
		struct traffic traffic = {};
		assert_true(note(&traffic, false, 1, TH_SYN, ""));
		assert_true(note(&traffic, true, 1, TH_SYN | TH_ACK, ""));
		assert_true(note(&traffic, false, 1, TH_ACK, PROBE));
		assert_true(note(&traffic, true, 1, TH_ACK, ""));
		assert_int_equal(traffic.callers[0].state, CALLER_SENT_A_PROBE);
		assert_int_equal(note(&traffic, true, 1, answer->flags, answer->data),
				 answer->passes);
		assert_int_equal(traffic.count, 0);
	}
}

TEST(traffic_with_any_other_data_is_use)
{
	static const char *const requests[] = {
		"GET / HTTP/1.1\r\nUser-Agent: curl\r\n\r\n", "x",
		"POST / HTTP/1.1\r\nUser-Agent: kube-probe/1.34\r\n\r\n",
		"GET / HTTP/1.1\r\nX-User-Agent: kube-probe/1.34\r\n\r\n"};

	for_each_in_array(request, requests)
		assert_false(note(&(struct traffic){}, false, 1, TH_ACK, *request));
}

TEST(traffic_keeps_each_caller_until_it_is_answered_or_gone)
{
	struct traffic traffic = {};

	for (int repeat = 0; repeat < 2; repeat++)
		for (uint16_t peer = 0; peer < MAX_CALLERS; peer++)
			assert_true(note(&traffic, false, peer, TH_SYN, ""));
	assert_false(note(&traffic, false, MAX_CALLERS, TH_SYN, ""));
	assert_true(note(&traffic, false, 0, TH_FIN | TH_ACK, ""));
	assert_int_equal(traffic.callers[0].state, CALLER_HAS_CLOSED);
	assert_int_equal(traffic.callers[1].state, CALLER_IS_SILENT);
	assert_true(note(&traffic, true, 0, TH_ACK, "220 a greeting"));
	assert_true(note(&traffic, false, 1, TH_RST, ""));
	assert_int_equal(traffic.count, MAX_CALLERS - 2);
}

TEST(a_socket_that_is_confined_to_receiving_sends_nothing)
{
	int ends[2], status;

	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
	pid_t child = fork();
	if (child == 0) {
		const struct msghdr empty = {};
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		bool holds = confine_to_receiving(ends[0], err) == 0 &&
			     send(ends[0], "", 1, 0) < 0 && sendmsg(ends[0], &empty, 0) < 0 &&
			     send(ends[1], "", 1, 0) == 1 && recv(ends[0], &(char){0}, 1, 0) == 1;
		syscall(SYS_exit_group, !holds);
	}
	close(ends[0]);
	close(ends[1]);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}
