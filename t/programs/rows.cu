// Many small operations on one array, and where copies and memsets of spread arrays run.
#include "cases.h"

constexpr int ROWS = 2000, WIDTH = 256, N = ROWS * WIDTH;
constexpr size_t BYTES = N * sizeof(unsigned);

__global__ void bump(unsigned *data)
{
    data[thread_index()] = data[thread_index()] * 3 + 1;
}

__global__ void number(unsigned *data)
{
    data[thread_index()] = thread_index();
}

__global__ void spread(const unsigned *from, unsigned *to, unsigned times)
{
    to[thread_index()] = from[thread_index() / times] + 1;
}

// The host replaces one value of each row between two launches, and then reads another.
static size_t patches()
{
    std::vector<unsigned> want(N, 4);
    unsigned *data = upload(std::vector<unsigned>(N));
    bump<<<N / 256, 256>>>(data);
    for (unsigned row = 0; row < ROWS; row++) {
        CUDA(cudaMemcpy(data + row * WIDTH, &row, sizeof row, cudaMemcpyHostToDevice));
        want[row * WIDTH] = row * 3 + 1;
    }
    bump<<<N / 256, 256>>>(data);
    size_t wrong = 0;
    for (int at = 0; at < N; at += WIDTH) {
        unsigned pair[2];
        CUDA(cudaMemcpy(pair, data + at, sizeof pair, cudaMemcpyDeviceToHost));
        wrong += pair[0] != want[at] || pair[1] != want[at + 1];
    }
    return wrong;
}

// One launch for each row.
static size_t batch()
{
    unsigned *data = upload(std::vector<unsigned>(N, 1));
    for (int row = 0; row < ROWS; row++)
        bump<<<WIDTH / 32, 32>>>(data + row * WIDTH);
    return mismatches(data, std::vector<unsigned>(N, 4));
}

static size_t is_wrong(const unsigned *data, int at, unsigned want)
{
    return download(data + at, 1)[0] != want;
}

// Nothing is ever at home but rank 0's part, and only a few values are read.
static size_t in_place()
{
    constexpr size_t PITCH = WIDTH * sizeof(unsigned);
    unsigned *data, *copy;
    CUDA(cudaMalloc(&data, BYTES));
    CUDA(cudaMalloc(&copy, BYTES));
    number<<<N / 256, 256>>>(data);
    CUDA(cudaMemcpy(copy, data, BYTES, cudaMemcpyDeviceToDevice));
    CUDA(cudaMemset2D(data, PITCH, 0, sizeof *data, ROWS));
    CUDA(cudaMemcpy2D(copy + 1, PITCH, data + 2, PITCH, sizeof *data, ROWS,
                      cudaMemcpyDeviceToDevice));
    bump<<<N / 256, 256>>>(copy);
    int last = N - WIDTH;
    return is_wrong(data, last, 0) + is_wrong(copy, last, last * 3 + 1) +
           is_wrong(copy, last + 1, (last + 2) * 3 + 1);
}

// Two small arrays and a large one are carved out of one allocation.
static size_t arena()
{
    unsigned *first = upload(std::vector<unsigned>(6 * N, 1)), *second = first + N,
             *large = second + N;
    for (int step = 0; step < 3; step++) {
        spread<<<4 * N / 256, 256>>>(second, large, 4);
        spread<<<N / 256, 256>>>(second, first, 1);
        spread<<<N / 256, 256>>>(first, second, 1);
    }
    std::vector<unsigned> want(6 * N, 6);
    std::fill(want.begin() + N, want.begin() + 2 * N, 7);
    return mismatches(first, want);
}

// Each of many arrays in one allocation is computed from the one before, like a network's layers.
static size_t layers()
{
    constexpr int LAYERS = 64, SIZE = 1 << 16;
    unsigned *all;
    CUDA(cudaMalloc(&all, LAYERS * SIZE * sizeof *all));
    for (int step = 0; step < 3; step++) {
        number<<<SIZE / 256, 256>>>(all);
        for (int layer = 1; layer < LAYERS; layer++)
            spread<<<SIZE / 256, 256>>>(all + (layer - 1) * SIZE, all + layer * SIZE, 1);
    }
    return is_wrong(all, LAYERS * SIZE - 1, SIZE - 1 + LAYERS - 1);
}

// The program sets up until its input ends.
static size_t slow_start()
{
    CUDA(cudaFree(nullptr));
    while (getchar() != EOF)
        continue;
    return batch();
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"patches", patches},
                     {"batch", batch},
                     {"in-place", in_place},
                     {"arena", arena},
                     {"layers", layers},
                     {"slow-start", slow_start}});
}
