#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* Starts a thread that takes none of the program's signals, and never ends. */
static inline bool thread_start(void *(*work)(void *context), void *context, const char *name)
{
    sigset_t all, old;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int failure = pthread_create(&thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (failure)
        return false;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return true;
}
