/* One compiled form of a rewritten kernel, as this rank has loaded it. */
#pragma once

#include "mapa/ptx/vary.h"
#include "runtime/channel/signature.h"
#include "runtime/rank/command.h"
#include "runtime/rank/compiler.h"

/* What all forms of a kernel share. */
struct source {
    char *symbol, *ptx;
    struct signature *signature;
};

/* What launching boxes of one grid needs. Starts as all zeros, and may be defined many times. */
struct box_launch {
    uint32_t kernel;
    struct launch launch;
    struct forecast forecast;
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

/* Whether the launch would work. */
CUresult code_admit(const struct code *code, const struct launch *launch);

CUresult code_launch(struct code *code, struct box_launch *launch, const struct box *box);
