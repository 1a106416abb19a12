/* Compiles PTX on a thread of its own, while this rank and the program go on working. */
#pragma once

#include <stdatomic.h>

#include "runtime/device/device.h"
#include "runtime/jit/claim.h"

struct compilation;

/* Starts as all zeros but for the device. */
struct compiler {
    struct device *device;
    atomic_uint running[2]; /* by mode */
};

/*
 * Loading a module may wait for the stream while it holds the driver's locks, and during a transfer
 * the stream may wait for a message that the main thread has yet to send. So a compilation that
 * loads must end before the next transfer. One that only links may overlap them, but makes slower
 * code for shared memory, whose place it does not know.
 */
enum compile_mode { COMPILE_LOAD, COMPILE_LINK };

/* `claim` is from claim.h, and is given up when the compilation ends. */
struct compilation *compiler_start(struct compiler *compiler, const char *ptx,
                                   enum compile_mode mode, int claim);

/* The same for other work that may load modules. It makes none. */
struct compilation *compiler_start_task(struct compiler *compiler, CUresult (*task)(void *argument),
                                        void *argument);

/* Call this before an operation. */
void compiler_await_loads(const struct compiler *compiler);

/* Whether it is done, after waiting at most so long. */
bool compiler_await(const struct compilation *compilation, double seconds);

bool compiler_is_idle(const struct compiler *compiler);

/* While it is, most calls of the driver block until the compilation has ended. */
bool compiler_is_loading(const struct compiler *compiler);

/* Waits for it, loads the result unless `module` is NULL, and frees it. It may be NULL then. */
CUresult compiler_finish(struct compilation *compilation, CUmodule *module);
