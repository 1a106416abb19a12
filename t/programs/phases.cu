// Long launches on one array, and then many short ones that do not touch it; or one very long
// launch.
#include "cases.h"

constexpr int N = 1 << 16, LONG_LAUNCHES = 30, SHORT_LAUNCHES = 10000;

__host__ __device__ inline unsigned stirred(unsigned value)
{
    for (int i = 0; i < 300; i++)
        value = (value ^ value >> 7) * 31 + i;
    return value;
}

__global__ void stir(unsigned *data)
{
    data[thread_index()] = stirred(data[thread_index()]);
}

__global__ void tick(unsigned *count)
{
    ++*count;
}

static size_t phases()
{
    std::vector<unsigned> want(N, 1), ticks(1);
    unsigned *data = upload(want), *count = upload(ticks), value = 1;
    for (int i = 0; i < LONG_LAUNCHES; i++) {
        stir<<<N / 256, 256>>>(data);
        value = stirred(value);
    }
    for (int i = 0; i < SHORT_LAUNCHES; i++)
        tick<<<1, 1>>>(count);
    want.assign(N, value);
    ticks[0] = SHORT_LAUNCHES;
    return mismatches(data, want) + mismatches(count, ticks);
}

// It begins when its standard input ends.
static size_t one_launch()
{
    std::vector<unsigned> want(64 * N, 1);
    unsigned *data = upload(want);
    while (getchar() != EOF)
        continue;
    stir<<<want.size() / 256, 256>>>(data);
    want.assign(want.size(), stirred(1));
    return mismatches(data, want);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv, {{"long-then-short", phases}, {"one-launch", one_launch}});
}
