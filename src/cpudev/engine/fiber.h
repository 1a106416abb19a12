/* Coroutines with their own stacks. A switch saves a few registers and makes no system call. */
#pragma once

struct fiber {
    void *stack_pointer;
};

/* The first switch to the fiber calls `entry`, which must not return. `top` is aligned to 16. */
void fiber_prepare(struct fiber *fiber, char *top, void (*entry)(void));

void fiber_switch(struct fiber *from, const struct fiber *to);
