/* The names of the capabilities. */
#pragma once

/* By number, ended by NULL. */
extern const char *const known_capabilities[];

/* Takes any letter case, with or without "CAP_". -1 for an unknown name. */
int capability_number(const char *name);
