/*
 * A copy of the process that drives CRIU, which does nothing unless that is killed. CRIU would then
 * go on alone. The understudy has all the driver's descriptors, and so keeps its locks until CRIU
 * has ended, and keeps CRIU from learning of the death too early.
 */
#pragma once

#include "runtime/checkpoint/patience.h"

/* Hangs up, and waits for CRIU to end. */
void criu_link_let_go(struct criu_link *link);

/* Returns a pidfd, to dismiss it by. Unless NULL, `take_over` is called before it lets go. */
int understudy_start(struct criu_link link,
		     void (*take_over)(void *context, struct criu_link *link), void *context,
		     struct error *err);
