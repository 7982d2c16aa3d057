/* The front's end of the socket to a worker: see order.h. */
#pragma once

#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "server/order.h"

struct link {
	int socket;
	/* A socket whose hang-up says that nobody waits for an answer any more, or -1. */
	int client;
};

static inline void link_close(struct link *link)
{
	close_fd(&link->socket);
}
#define auto_link __attribute__((cleanup(link_close)))

int link_open(struct link *link, struct error *err);

/* `fds` may be NULL. Releases the order. */
int link_send(struct link *link, struct packet *order, const struct fd_list *fds,
	      struct error *err);
/* An answer that is a failure is returned as one. `fd` gets what comes along, unless it is NULL. */
int link_receive(struct link *link, struct packet *answer, int *fd, struct error *err);
/* Both. `answer` may be NULL. */
int link_ask(struct link *link, struct packet *order, struct packet *answer, struct error *err);
/* For an order whose answer is a descriptor, which it returns. */
int link_ask_for_fd(struct link *link, struct packet *order, struct error *err);

/* Waits for `events` of `fd`. -ECANCELED if the client has hung up, or -ETIMEDOUT. */
int link_await(const struct link *link, int fd, short events, int64_t deadline);

/* The FIELD_ITEMs of an answer, which lie in it. */
typedef ARRAY(struct packet) packet_array;
packet_array answer_items(struct arena *arena, const struct packet *answer);

/* What a cell has displayed, as an array of bundles. NULL if there is none that can be read. */
struct json *verdict_outputs(struct arena *arena, const struct packet *verdict);

/* Adds KEY=VALUE for each. Refuses a key that would be read as another. */
int order_add_variables(struct packet *order, const string_map *variables, struct error *err);

/* A command's two streams on their way, and the answer that follows them. */
struct output {
	int pipes[2];
	/* What has come, and has not been taken out. */
	struct buffer bytes[2];
	bool has_answer;
};

enum output_event {
	/* After the numbers of the two streams. */
	OUTPUT_NOTHING = 2,
	OUTPUT_END,
};

/* Sends the order with the pipes. */
int output_open(struct output *output, struct link *link, struct packet *order, struct error *err);
/* Appends what comes next, by the deadline. At OUTPUT_END, the answer is there to be received. */
int output_read(struct output *output, const struct link *link, int64_t deadline,
		struct error *err);
void output_close(struct output *output);
