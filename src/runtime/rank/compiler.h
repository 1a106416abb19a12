/* Compiles PTX on a thread of its own, while this rank and the program go on working. */
#pragma once

#include "runtime/cuda/driver.h"

struct compilation;

/*
 * Loading a module may wait for the stream while it holds the driver's locks, and during a step the
 * stream may wait for a message that the main thread has yet to send. So a compilation that loads
 * must end before the next step. One that only links may overlap steps, but makes slower code for
 * shared memory, whose place it does not know.
 */
enum compile_mode { COMPILE_LOAD, COMPILE_LINK };

struct compilation *compiler_start(const char *ptx, enum compile_mode mode);

/* Call this before a step. */
void compiler_await_loads(void);

/* Whether it is done, after waiting at most so long. */
bool compiler_await(const struct compilation *compilation, double seconds);

bool compiler_is_idle(void);

/* Waits for it, loads the result unless `module` is NULL, and frees it. It may be NULL then. */
CUresult compiler_finish(struct compilation *compilation, CUmodule *module);
