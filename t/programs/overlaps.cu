// overlaps [seeds] [rows] [width] [skipped]: random time steps whose launches would give other
// results if the interior of one overtook margins of another that it depends on. Some steps also
// send an array through the host. Other `skipped` random numbers give other steps.
#include "check.h"

constexpr int ARRAYS = 4, STEPS = 16, THREADS = 64, REACH_MAX = 3, CHECKED_COLUMNS = 3;

struct Pass {
    int in, out;
    int first, count; // its rows
    int up, down;     // how far from its own row it reads
    unsigned salt;
    bool through_host; // `out` is downloaded, changed and uploaded in the place of a launch
};

__host__ __device__ inline unsigned mixed(unsigned own, unsigned above, unsigned below,
                                          unsigned salt)
{
    return (own * 3 + above * 5 + (below ^ salt)) * 2654435761u >> 3;
}

__constant__ unsigned step_salt;

__global__ void pass(const unsigned *in, unsigned *out, int width, int first, int up, int down,
                     unsigned salt)
{
    size_t x = blockIdx.x * blockDim.x + threadIdx.x, y = first + blockIdx.y;
    out[y * width + x] = mixed(out[y * width + x], in[(y - up) * width + x],
                               in[(y + down) * width + x], salt + step_salt);
}

static int below(int limit)
{
    return next_random() % limit;
}

// Most passes read only their own rows, and so need no transfer that would end an overlap.
static Pass random_pass(int rows, bool has_halo)
{
    Pass made = {below(ARRAYS), 0, REACH_MAX, rows - 2 * REACH_MAX};
    made.out = (made.in + 1 + below(ARRAYS - 1)) % ARRAYS;
    if (has_halo || below(6) == 0) {
        made.up = below(REACH_MAX + 1);
        made.down = 1 + below(REACH_MAX);
    } else if (below(4) == 0) {
        made.first += below(rows / 2);
        made.count = 1 + below(rows - REACH_MAX - made.first);
    }
    made.salt = next_random();
    made.through_host = !has_halo && below(16) == 0;
    return made;
}

// Columns do not depend on each other, so the host follows only the first few.
static void follow(const Pass &each, std::vector<unsigned> *want, int rows, unsigned salt)
{
    unsigned *in = want[each.in].data(), *out = want[each.out].data();
    for (int at = 0; at < rows * CHECKED_COLUMNS; at++) {
        int y = at / CHECKED_COLUMNS;
        if (each.through_host)
            out[at] += each.salt;
        else if (y >= each.first && y < each.first + each.count)
            out[at] = mixed(out[at], in[at - each.up * CHECKED_COLUMNS],
                            in[at + each.down * CHECKED_COLUMNS], each.salt + salt);
    }
}

static void run(const Pass &each, unsigned **arrays, int rows, int width)
{
    if (!each.through_host) {
        pass<<<dim3(width / THREADS, each.count), THREADS>>>(
            arrays[each.in], arrays[each.out], width, each.first, each.up, each.down, each.salt);
        return;
    }
    std::vector<unsigned> all = download(arrays[each.out], (size_t)rows * width);
    for (unsigned &value : all)
        value += each.salt;
    CUDA(cudaMemcpy(arrays[each.out], all.data(), all.size() * sizeof all[0],
                    cudaMemcpyHostToDevice));
}

static size_t try_seed(int rows, int width)
{
    std::vector<Pass> step;
    for (int count = 4 + below(8); count--;)
        step.push_back(random_pass(rows, step.empty()));
    std::vector<unsigned> want[ARRAYS], all((size_t)rows * width);
    unsigned *arrays[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        for (int at = 0; at < rows * CHECKED_COLUMNS; at++)
            want[i].push_back(next_random());
        for (size_t at = 0; at < all.size(); at++)
            all[at] = want[i][at / width * CHECKED_COLUMNS + at % width % CHECKED_COLUMNS];
        arrays[i] = upload(all);
    }
    for (unsigned number = 0; number < STEPS; number++) {
        unsigned salt = number / 4;
        if (number % 4 == 0)
            CUDA(cudaMemcpyToSymbol(step_salt, &salt, sizeof salt));
        for (const Pass &each : step) {
            run(each, arrays, rows, width);
            follow(each, want, rows, salt);
        }
    }
    size_t wrong = 0;
    for (int i = 0; i < ARRAYS; i++) {
        all = download(arrays[i], all.size());
        for (size_t at = 0; at < all.size(); at++)
            wrong +=
                all[at] != want[i][at / width * CHECKED_COLUMNS + at % width % CHECKED_COLUMNS];
        CUDA(cudaFree(arrays[i]));
    }
    return wrong;
}

int main(int argc, char **argv)
{
    int seeds = arg(argc, argv, 1, 12), rows = arg(argc, argv, 2, 256);
    int width = arg(argc, argv, 3, THREADS);
    for (long skipped = arg(argc, argv, 4, 0); skipped--;)
        next_random();
    size_t wrong = 0;
    while (seeds--)
        wrong += try_seed(rows, width);
    return verdict("overlaps", wrong, std::vector<char>(), 0);
}
