#include "runtime/client/origin.h"

#include <fnmatch.h>
#include <link.h>
#include <stdint.h>
#include <string.h>

#define NVIDIAS "*/lib@(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp)*.so*"

/* NVIDIA's libraries, PyTorch's, and whatever a Python package has brought. */
static const char PACKAGED[] = "@(" NVIDIAS "|*/libtorch*.so*|*/@(site|dist)-packages/*)";

struct search {
    uintptr_t address;
    const char *path; /* of the loaded file that has it, or NULL. The program's own is empty. */
};

static int look_in_file(struct dl_phdr_info *file, size_t size, void *data)
{
    struct search *search = data;
    (void)size;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - (file->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            search->path = file->dlpi_name;
    }
    return search->path != NULL;
}

static int take_if_named(struct dl_phdr_info *file, size_t size, void *data)
{
    const char **name = data;
    (void)size;
    bool matches = fnmatch(*name, file->dlpi_name, 0) == 0;
    if (matches)
        *name = file->dlpi_name;
    return matches;
}

const char *origin_library_file(enum library_kind library)
{
    static const char *const files[LIBRARY_KINDS] = {[LIBRARY_BLAS] = "*/libcublas.so*",
                                                     [LIBRARY_SPARSE] = "*/libcusparse.so*",
                                                     [LIBRARY_FFT] = "*/libcufft.so*",
                                                     [LIBRARY_LT] = "*/libcublasLt.so*"};
    const char *name = files[library];
    return dl_iterate_phdr(take_if_named, (void *)&name) ? name : NULL;
}

static bool is_named(const char *symbol, const char *pattern)
{
    return fnmatch(pattern, symbol, FNM_EXTMATCH) == 0;
}

bool origin_is_linked_in(const char *symbol)
{
    if (is_named(symbol, "@(*cublas*|*_xmma_gemm*|nvjet_*)"))
        return !origin_library_file(LIBRARY_BLAS) && !origin_library_file(LIBRARY_LT);
    if (is_named(symbol, "_ZN8cusparse*"))
        return !origin_library_file(LIBRARY_SPARSE);
    return is_named(symbol, "_Z*@(regular|vector)_fft*") && !origin_library_file(LIBRARY_FFT);
}

/* dladdr() would take the loader's lock, which a constructor that calls CUDA holds. */
enum reason origin_reason(const void *image, const char *problem)
{
    static const char no_ptx[] = "no PTX";
    struct search search = {(uintptr_t)image};
    dl_iterate_phdr(look_in_file, &search);
    if (search.path)
        return fnmatch(PACKAGED, search.path, FNM_EXTMATCH) == 0 ? REASON_LIBRARY_CODE
                                                                 : REASON_NONE;
    return strncmp(problem, no_ptx, strlen(no_ptx)) == 0 ? REASON_LOADED_CUBIN : REASON_NONE;
}

bool origin_is_nvidias(const void *address)
{
    struct search search = {(uintptr_t)address};
    dl_iterate_phdr(look_in_file, &search);
    return search.path && origin_is_nvidias_file(search.path);
}

bool origin_is_nvidias_file(const char *path)
{
    return fnmatch(NVIDIAS, path, FNM_EXTMATCH) == 0;
}
