/* Modules and libraries. A library has one module in each context that uses it. */
#pragma once

#include "cpudev/driver/api.h"
#include "cpudev/engine/kernel.h"

/* Parsed PTX and its code. */
struct program {
    struct ptx_module *ptx;
    struct kernel *kernels; /* by ptx_function.index, like the other arrays here */
};

/* What the program has set for a kernel, by CUfunction_attribute. */
struct preferences {
    bool given[CU_FUNC_ATTRIBUTE_MAX];
    int values[CU_FUNC_ATTRIBUTE_MAX];
};

struct CUkern_st {
    struct kernel *kernel;
    CUlibrary library;
    struct preferences preferences;
};

struct CUfunc_st {
    struct kernel *kernel;
    CUmodule module;
    CUkernel parent; /* NULL outside a library; the function's own preferences win over its */
    struct preferences preferences;
};

struct CUmod_st {
    struct program program; /* its library's, if it has one */
    CUcontext context;
    CUlibrary library;
    struct variables variables;
    struct CUfunc_st *functions;
};

struct CUlib_st {
    struct program program;
    struct CUkern_st *kernels;
    VEC(CUmodule) modules;
};

/* Accepts a CUkernel in the place of a function, and makes sure that the kernel can be lifted. */
CUresult function_resolve(CUfunction *function);

/* Does kernel_lift or kernel_compile, and tells the user why it failed. */
CUresult kernel_prepare(struct kernel *kernel, int (*step)(struct kernel *, struct error *));

/* The function's value of an attribute. It must have been resolved. */
int function_attribute(CUfunction function, CUfunction_attribute attribute);

/* The values of a directive such as ".reqntid", with 1 for those left out. */
bool kernel_directive(const struct kernel *kernel, const char *name, uint32_t values[3]);

/* variables.c */

/* The memory is owned by `module`, also after a failure. */
CUresult variables_create(CUmodule module);
CUresult variables_find(CUmodule module, const char *name, CUdeviceptr *address, size_t *size);
