/*
 * runcage-criu.so is preloaded into CRIU, for what CRIU has no option for: a user namespace with an
 * owner of its own (see struct create_request), and the large memory of ../memory/table.h.
 */
#pragma once

#define PRELOAD_LIBRARY "runcage-criu.so"

/* In CRIU's environment: the owner's uid. */
#define OWNER_VARIABLE "RUNCAGE_NAMESPACE_OWNER"
/* The descriptor of a `struct memory_table`. */
#define TABLE_VARIABLE "RUNCAGE_MEMORY_TABLE"
/* For a table that is filled lazily: the socket that gets the userfaultfd. */
#define PAGER_VARIABLE "RUNCAGE_PAGER"
/* Makes CRIU a zygote. Two descriptors: its listener, and the pidfd of its original or -1. */
#define ZYGOTE_VARIABLE "RUNCAGE_ZYGOTE"
