// A program whose one argument names a case. Each case returns how many values were wrong.
#include "check.h"
#include <cstring>
#include <initializer_list>

struct Case {
    const char *name;
    size_t (*run)();
};

static int run_case(int argc, char **argv, std::initializer_list<Case> cases)
{
    for (const Case &each : cases)
        if (argc == 2 && strcmp(argv[1], each.name) == 0)
            return verdict(each.name, each.run(), std::vector<char>(), 0);
    return 2;
}

__device__ inline int thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

template <class T> size_t mismatches(const T *device, const std::vector<T> &want)
{
    std::vector<T> got = download(device, want.size());
    size_t wrong = 0;
    for (size_t i = 0; i < want.size(); i++)
        wrong += got[i] != want[i];
    return wrong;
}
