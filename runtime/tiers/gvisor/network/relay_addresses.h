/*
 * Where the relay of egress listens, in host order. Each takes one block, a /16, as the containers
 * of a pod share a network. It answers DNS at .0.53, and gives each allowed name an address from
 * .1.0 on.
 */
#pragma once

/* 127.64.0.0/10 */
#define EGRESS_FIRST_BLOCK 0x7f400000U
/* 100.64.0.0/10, for a workload behind a link, which carries no loopback address. */
#define EGRESS_FIRST_LINKED_BLOCK 0x64400000U
#define EGRESS_BLOCKS_PREFIX 10
#define EGRESS_BLOCK_PREFIX 16
#define EGRESS_BLOCK_SIZE 0x10000U
#define EGRESS_BLOCKS 64

#define EGRESS_RESOLVER 53
/* In a linked block, the allowed ports of localhost are here too. */
#define EGRESS_LOCALHOST 1
/* Tells a program in the guest which ports of its 127.0.0.1 to forward there, as in "80 9001". */
#define EGRESS_LOCALHOST_VARIABLE "RUNCAGE_LOCALHOST"
