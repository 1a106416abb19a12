/*
 * Usage: loader module|file|library|nvrtc
 *
 * Runs a kernel with the driver API alone.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "../driver.h"
#include "common/alloc.h"

enum { BLOCKS = 12, THREADS = 64, COUNT = BLOCKS * THREADS };

static const char source[] = "extern \"C\" __global__ void scale(int *data, int factor)\n"
                             "{ int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "  data[i] += i * factor; }\n";

static const char ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".visible .entry scale(.param .u64 data, .param .u32 factor) {\n"
    ".reg .u32 i, b, n, f, v; .reg .u64 p;\n"
    "mov.u32 i, %tid.x; mov.u32 b, %ctaid.x; mov.u32 n, %ntid.x; mad.lo.u32 i, b, n, i;\n"
    "ld.param.u64 p, [data]; ld.param.u32 f, [factor]; mad.wide.u32 p, i, 4, p;\n"
    "ld.global.u32 v, [p]; mad.lo.u32 v, i, f, v; st.global.u32 [p], v; }\n";

/* NVRTC is an optional part of the toolkit, so its header is not used. */
static char *compile(void)
{
    char *name = xasprintf("libnvrtc.so.%d", CUDA_VERSION / 1000);
    void *nvrtc = dlopen(name, RTLD_NOW), *program;
    free(name);
    if (!nvrtc)
        log_fatal("%s", dlerror());
    int (*create)(void **, const char *, const char *, int, const char **, const char **) =
        dlsym(nvrtc, "nvrtcCreateProgram");
    int (*build)(void *, int, const char **) = dlsym(nvrtc, "nvrtcCompileProgram");
    int (*get_size)(void *, size_t *) = dlsym(nvrtc, "nvrtcGetPTXSize");
    int (*get_text)(void *, char *) = dlsym(nvrtc, "nvrtcGetPTX");
    size_t size;
    if (create(&program, source, "scale.cu", 0, NULL, NULL) || build(program, 0, NULL) ||
        get_size(program, &size))
        log_fatal("NVRTC cannot compile the kernel");
    char *text = xcalloc(size, 1);
    get_text(program, text);
    return text;
}

/* The driver lets a program drop its text as soon as that is loaded. */
static void forget(char *text)
{
    explicit_bzero(text, strlen(text));
    free(text);
}

static void launch_from_module(char *text, bool from_file, CUdeviceptr data, int factor)
{
    CUmodule module;
    CUfunction function;
    FILE *file = from_file ? fopen("scale.ptx", "w") : NULL;
    if (from_file && (!file || fputs(text, file) < 0 || fclose(file) != 0))
        log_fatal("cannot write scale.ptx");
    CU(from_file ? cuModuleLoad(&module, "scale.ptx") : cuModuleLoadData(&module, text));
    if (from_file)
        remove("scale.ptx");
    forget(text);
    CU(cuModuleGetFunction(&function, module, "scale"));
    struct {
        CUdeviceptr data;
        int factor;
    } packed = {data, factor};
    size_t size = sizeof data + sizeof factor;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CU(cuLaunchKernel(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, NULL, extra));
}

static void launch_from_library(char *text, CUdeviceptr data, int factor)
{
    CUlibrary library;
    CUkernel kernel;
    CU(cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0));
    forget(text);
    CU(cuLibraryGetKernel(&kernel, library, "scale"));
    CUlaunchConfig config = {BLOCKS, 1, 1, THREADS, 1, 1};
    CU(cuLaunchKernelEx(&config, (CUfunction)kernel, (void *[]){&data, &factor}, NULL));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        log_fatal("usage: loader module|file|library|nvrtc");
    char *text = strcmp(argv[1], "nvrtc") == 0 ? compile() : xstrdup(ptx);
    CUdeviceptr data;
    open_device();
    CU(cuMemAlloc(&data, COUNT * sizeof(int)));
    CU(cuMemsetD32(data, 100, COUNT));
    if (strcmp(argv[1], "library") == 0)
        launch_from_library(text, data, 3);
    else
        launch_from_module(text, strcmp(argv[1], "file") == 0, data, 3);
    int results[COUNT];
    CU(cuMemcpyDtoH(results, data, sizeof results));
    for (int i = 0; i < COUNT; i++) {
        if (results[i] != 100 + 3 * i)
            log_fatal("element %d is %d", i, results[i]);
    }
    puts("ok loader");
    return 0;
}
