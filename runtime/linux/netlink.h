/* Just enough rtnetlink for interfaces and addresses, without loading a library at every start. */
#pragma once

#include <linux/rtnetlink.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* A socket of the caller's present network namespace, or a negative errno. */
int netlink_open(void);

/* Starts a request in an empty buffer. `body` is its struct ifinfomsg or the like. */
void netlink_begin(struct buffer *request, int type, int flags, const void *body, size_t size);
void netlink_add(struct buffer *request, int type, const void *value, size_t size);
void netlink_add_u32(struct buffer *request, int type, uint32_t value);

/* What is added between these two is the value of one attribute. The first returns its `start`. */
size_t netlink_begin_nested(struct buffer *request, int type);
void netlink_end_nested(struct buffer *request, size_t start);

/* Sends it and waits for the end. Unless `replies` is NULL, the messages before that go there. */
int netlink_call(int socket, struct buffer *request, struct buffer *replies);

/* Lists all links (RTM_GETLINK) or addresses (RTM_GETADDR), in place of what `replies` held. */
int netlink_list(int socket, int type, struct buffer *replies);

/* Steps through `replies`; start with NULL. */
const struct nlmsghdr *netlink_next(const struct buffer *replies, const struct nlmsghdr *message);

/* An attribute of a message whose body has `body_size` bytes, or NULL. */
const struct rtattr *netlink_find(const struct nlmsghdr *message, size_t body_size, int type);

/* A string attribute of a link's message, or "". */
const char *netlink_link_text(const struct nlmsghdr *link, int type);
