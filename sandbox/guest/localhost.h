/*
 * Under gVisor the workload's 127.0.0.1 is not the one on which the relay listens. So this takes
 * the allowed ports of localhost, and passes each connection on to the relay, which judges it.
 */
#pragma once

/* For the event loop. Does nothing unless the tier has named ports. Returns 0 or a negative errno.
 */
int localhost_forward(void);
