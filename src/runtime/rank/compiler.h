/* Compiles PTX on a thread of its own, while this rank and the program go on working. */
#pragma once

#include "runtime/cuda/driver.h"

struct compilation;

struct compilation *compiler_start(const char *ptx);

/* Whether it is done, after waiting at most so long. */
bool compiler_await(const struct compilation *compilation, double seconds);

bool compiler_is_idle(void);

/* Waits for it, loads the result unless `module` is NULL, and frees it. It may be NULL then. */
CUresult compiler_finish(struct compilation *compilation, CUmodule *module);
