/* One compiled form of a rewritten kernel, as this rank has loaded it. */
#pragma once

#include "mapa/ptx/vary.h"
#include "runtime/channel/signature.h"
#include "runtime/device/check.h"
#include "runtime/jit/compiler.h"
#include "runtime/jit/textures.h"

/* What all forms of a kernel share. */
struct source {
    struct compiler *compiler;
    struct check *check; /* or NULL */
    char *symbol, *ptx;
    struct signature *signature;
    const struct textures *textures;
};

/* What rank 0 expects of a launch. */
struct launch_hints {
    double seconds; /* for one rank's share */
    uint32_t reuse; /* see variants_reuse() */
};

/* About how long a rank's share of some launches takes. */
struct estimate {
    double seconds;    /* NAN before any has been timed */
    bool is_unsettled; /* the share has too few timings, or variants are still being tried */
};

/* What launching boxes of one grid needs. Starts as all zeros, and may be defined many times. */
struct box_launch {
    uint32_t module;
    struct launch launch;
    struct launch_hints hints;
    byte_list parameters, arguments; /* the first with the box's, the second with the variables' */
    VEC(struct touch) expected;
};

/* Starts as all zeros. */
struct code {
    const struct source *source;
    CUmodule module;
    CUfunction function;
    struct walk walk;
    CUdeviceptr *variables;
    char *arguments; /* of the last launch: what the variables hold */
};

/* Consumes the compilation. */
CUresult code_load(struct code *code, const struct source *source, struct compilation *compilation);
void code_unload(struct code *code);

/* The largest block that it can be launched with: its threads, and its dynamic shared memory. */
CUresult code_limits(const struct code *code, int *threads, int *shared_bytes);

/* Gets ready for a launch, or says why it would fail. */
CUresult code_admit(const struct code *code, const struct launch *launch);

CUresult code_launch(struct code *code, struct box_launch *launch, const struct box *box);
