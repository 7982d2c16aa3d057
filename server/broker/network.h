/* A sandbox's hosts and headers: what a request asks for, within what its template allows. */
#pragma once

#include "server/broker/entry.h"

/* Takes the wish of an order, and stores its headers for `entry`, whose folder is locked. */
int network_read_wish(struct arena *arena, const struct server *server, const struct packet *order,
		      struct entry *entry, struct error *err);

struct egress_plan {
	string_list hosts;
	string_map header_files;
};

/* Refuses by name what the template does not allow. */
int network_plan(struct arena *arena, const struct server *server, const struct entry *entry,
		 struct egress_plan *plan, struct error *err);
/* Does nothing if the session has that already. */
int network_apply(struct arena *arena, const struct server *server, const struct entry *entry,
		  const struct egress_plan *plan, struct error *err);

/* Links the files of its rules into the entry's folder. Returns 0 or a negative errno. */
int headers_hold(struct arena *arena, const struct server *server, const struct entry *entry);
/* Unlinks the others, and removes those that no entry has any more. */
void headers_let_go(struct arena *arena, const struct server *server, const struct entry *entry);
