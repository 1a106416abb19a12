/* Coroutines with their own stacks. A switch saves a few registers and makes no system call. */
#pragma once

#include <stddef.h>

struct fiber {
    void *stack_pointer;
    /* Only AddressSanitizer needs these. */
    const void *stack;
    size_t stack_size;
    void (*entry)(void);
};

/*
 * The first switch to the fiber calls `entry`, which must not return. The stack's end is aligned to
 * 16. A fiber that is all zeros stands for the caller's own stack, and can be switched from.
 */
void fiber_prepare(struct fiber *fiber, char *stack, size_t size, void (*entry)(void));

void fiber_switch(struct fiber *from, const struct fiber *to);

/* Says that the stack of a suspended fiber will be used anew. */
void fiber_abandon(struct fiber *fiber);
