/*
 * Holds SIGINT and SIGTERM back while dying would leave something behind. A wait for a hook then
 * fails at one of them, and the command cleans up.
 */
#pragma once

void interrupts_hold(void);

/* Lets those through again that interrupts_hold() blocked. One that is pending ends the program. */
void interrupts_release(void);
