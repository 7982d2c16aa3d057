/* Where the kernel's struct pt_regs has a call's number and arguments, in words. */
#pragma once

#ifdef __x86_64__
#define REGISTER_WORDS 16
#define NUMBER_WORD 15
static const int argument_words[] = {14, 13, 12, 7, 9, 8};
#else
#define REGISTER_WORDS 36
#define NUMBER_WORD 35
static const int argument_words[] = {34, 1, 2, 3, 4, 5};
#endif
