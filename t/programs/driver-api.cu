// The driver's calls: modules, libraries, contexts, and virtual memory that two processes share.
#include <cuda.h>
#include <dirent.h>
#include <fcntl.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

// The driver is found through the runtime, so that the program links nothing more.
static void *driver_entry(const char *name)
{
    void *function = nullptr;
    cudaDriverEntryPointQueryResult status;
    CUDA(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault,
                                          &status));
    EXPECT_EQ(status == cudaDriverEntryPointSuccess, function != nullptr);
    return function;
}

// CU(cuInit, 0) gives the call's result, and CU_OK(cuInit, 0) expects it to succeed.
#define CU(name, ...) ((decltype(&name))driver_entry(#name))(__VA_ARGS__)
#define CU_OK(name, ...) \
    expect_equal(((decltype(&name))driver_entry(#name))(__VA_ARGS__), CUDA_SUCCESS, #name, __LINE__)

static const char PTX[] = R"(
.version 8.0
.target sm_90
.address_size 64
.visible .global .align 4 .u32 base = 100;
.visible .entry put(.param .u32 value, .param .u64 target)
{
    .reg .u32 %r<2>;
    .reg .u64 %rd;
    ld.param.u32 %r0, [value];
    ld.param.u64 %rd, [target];
    ld.global.u32 %r1, [base];
    add.u32 %r0, %r0, %r1;
    st.global.u32 [%rd], %r0;
    ret;
}
)";

__global__ void count_up(unsigned *values)
{
    values[threadIdx.x] += threadIdx.x;
}

static void test_module()
{
    CUmodule module;
    CUfunction put, missing;
    CUdeviceptr base;
    size_t offset, size;
    CU_OK(cuModuleLoadData, &module, PTX);
    CU_OK(cuModuleGetFunction, &put, module, "put");
    EXPECT_EQ(CU(cuModuleGetFunction, &missing, module, "base"), CUDA_ERROR_NOT_FOUND);
    CU_OK(cuFuncGetParamInfo, put, 1, &offset, &size);
    EXPECT(offset == 8 && size == 8);
    EXPECT_EQ(CU(cuFuncGetParamInfo, put, 2, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    CU_OK(cuModuleGetGlobal, &base, &size, module, "base");

    struct {
        unsigned value;
        CUdeviceptr target;
    } arguments = {7, base};
    size = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CU_OK(cuLaunchKernel, put, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
    EXPECT_EQ(CU(cuLaunchKernel, put, 1, 1, 1, 1, 1, 65, 0, nullptr, nullptr, extra),
              CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(download((unsigned *)base, 1)[0], 107);
    CU_OK(cuModuleUnload, module);

    char log[200] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    EXPECT_EQ(CU(cuModuleLoadDataEx, &module, (std::string(PTX) + "}").c_str(), 2, options, values),
              CUDA_ERROR_INVALID_PTX);
    EXPECT(strstr(log, "line"));
}

// Each context has its own copy of a library's variables.
static void test_library()
{
    CUlibrary library;
    CUkernel put;
    CU_OK(cuLibraryLoadData, &library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0);
    CU_OK(cuLibraryGetKernel, &put, library, "put");
    auto raise_base = [&](unsigned by) {
        CUdeviceptr base;
        size_t size;
        CU_OK(cuLibraryGetGlobal, &base, &size, library, "base");
        void *arguments[] = {&by, &base};
        CUlaunchConfig config = {1, 1, 1, 1, 1, 1};
        CU_OK(cuLaunchKernelEx, &config, (CUfunction)put, arguments, nullptr);
        CU_OK(cuMemcpyDtoH, &by, base, size);
        return by;
    };
    EXPECT_EQ(raise_base(1), 101);
    CUcontext context;
    CU_OK(cuCtxCreate, &context, nullptr, 0, 0);
    EXPECT_EQ(raise_base(20), 120);
    CU_OK(cuCtxDestroy, context);
    EXPECT_EQ(raise_base(1), 102);
    CU_OK(cuLibraryUnload, library);
}

constexpr size_t PIECE = 2 << 20, RANGE = 4ull << 40;
constexpr CUdeviceptr HINT = 0x380000000000, SEAM = HINT + PIECE;

static void map_piece(CUdeviceptr address, CUmemGenericAllocationHandle handle)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CU_OK(cuMemMap, address, PIECE, 0, handle, 0);
    CU_OK(cuMemSetAccess, address, PIECE, &access, 1);
    CU_OK(cuMemRelease, handle);
}

static void reserve()
{
    CUdeviceptr range;
    CU_OK(cuMemAddressReserve, &range, RANGE, 0, HINT, 0);
    EXPECT_EQ(range, HINT);
}

static void be_importer(intptr_t descriptor)
{
    CUmemGenericAllocationHandle handle;
    reserve();
    CU_OK(cuMemImportFromShareableHandle, &handle, (void *)descriptor,
          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    map_piece(SEAM, handle);
    count_up<<<1, 4>>>((unsigned *)SEAM);
    CUDA(cudaDeviceSynchronize());
}

static void run_importer(int descriptor)
{
    std::string number = std::to_string(descriptor);
    fcntl(descriptor, F_SETFD, 0);
    if (fork() == 0) {
        execl("/proc/self/exe", "driver-api", number.c_str(), nullptr);
        _exit(1);
    }
    int status;
    wait(&status);
    EXPECT_EQ(status, 0);
}

static int open_descriptors()
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void test_virtual_memory()
{
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    size_t granularity;
    CU_OK(cuMemGetAllocationGranularity, &granularity, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    EXPECT_EQ(granularity, PIECE);
    reserve();
    CUmemGenericAllocationHandle handle;
    int descriptor;
    CU_OK(cuMemCreate, &handle, PIECE, &kind, 0);
    CU_OK(cuMemExportToShareableHandle, &descriptor, handle, kind.requestedHandleTypes, 0);
    map_piece(SEAM, handle);
    int before = open_descriptors();
    CU_OK(cuMemCreate, &handle, PIECE, &kind, 0);
    map_piece(HINT, handle);
    EXPECT_EQ(open_descriptors(), before);

    // All of these cross from one mapping into the next.
    unsigned *values = (unsigned *)SEAM - 4;
    CU_OK(cuMemsetD32, (CUdeviceptr)values, 1000, 8);
    CU_OK(cuMemsetD2D16, SEAM - 4, 8, 500, 1, 2);
    count_up<<<1, 8>>>(values);
    CUDA(cudaDeviceSynchronize());
    run_importer(descriptor);
    close(descriptor);
    EXPECT(download(values, 8) ==
           std::vector<unsigned>({1000, 1001, 1002, 503, 1004, 506, 1008, 1010}));

    CU_OK(cuMemUnmap, SEAM, PIECE);
    EXPECT_EQ(CU(cuMemsetD8, SEAM, 0, 1), CUDA_ERROR_INVALID_VALUE);
    CU_OK(cuMemUnmap, HINT, PIECE);
    CU_OK(cuMemAddressFree, HINT, RANGE);
}

int main(int argc, char **argv)
{
    CUDA(cudaFree(nullptr));
    if (argc > 1) {
        be_importer(atoi(argv[1]));
        return failures != 0;
    }
    EXPECT(!driver_entry("cuNoSuchCall"));
    test_module();
    test_library();
    test_virtual_memory();
    return conclude("driver-api");
}
