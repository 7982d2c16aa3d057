/* What `ps` shows of a fork, in place of its parent's command line, which may hold secrets. */
#pragma once

/* First thing in main(): moves the arguments out of the memory that the kernel shows. */
void title_prepare(char **argv);

/* Names this process. After title_prepare(), the name is its whole command line too. */
void title_set(const char *name);
