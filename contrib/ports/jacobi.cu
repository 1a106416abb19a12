// jacobi [n] [sweeps] [rewritten], ported to MPI. Each rank makes its own band of rows. An urgent
// stream computes the band's two edges and exchanges them, while another computes the rest.
#include "port.h"

constexpr int ROWS_PER_THREAD = 4;

// Rows from `top` to before `bottom`.
__global__ void sweep(const float *in, float *out, int n, int top, int bottom)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = top + blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || x >= n - 1 || y >= bottom)
        return;
    size_t at = (size_t)y * n + x;
    out[at] = 0.25f * (in[at - n] + in[at + n] + in[at - 1] + in[at + 1]);
}

// Four columns and several rows in each thread, which keeps the rows in registers.
__global__ void sweep_wide(const float *__restrict__ in, float *__restrict__ out, int n, int top,
                           int bottom)
{
    int x = 4 * (blockIdx.x * blockDim.x + threadIdx.x), y = top + blockIdx.y * ROWS_PER_THREAD;
    if (x >= n)
        return;
    size_t at = (size_t)y * n + x;
    float4 up = *(const float4 *)(in + at - n), mid = *(const float4 *)(in + at);
    for (int end = min(y + ROWS_PER_THREAD, bottom); y < end; y++, at += n) {
        float4 down = *(const float4 *)(in + at + n);
        *(float4 *)(out + at) = make_float4(
            x ? 0.25f * (up.x + down.x + in[at - 1] + mid.y) : mid.x,
            0.25f * (up.y + down.y + mid.x + mid.z), 0.25f * (up.z + down.z + mid.y + mid.w),
            x + 4 < n ? 0.25f * (up.w + down.w + mid.z + in[at + 4]) : mid.w);
        up = mid, mid = down;
    }
}

int main(int argc, char **argv)
{
    Job job;
    int n = arg(argc, argv, 1, 500), sweeps = arg(argc, argv, 2, 10);
    bool rewritten = arg(argc, argv, 3, 0) && n % 4 == 0;
    int first = job.first(job.rank, n - 2), rows = job.first(job.rank + 1, n - 2) - first;
    if (rows < 3) {
        fprintf(stderr, "jacobi: each rank needs three rows\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    // The band is rows 1 to `rows`. Those around it are a neighbour's edge, or the grid's.
    std::vector<float> band((size_t)(rows + 2) * n);
    for (size_t i = 0; i < (size_t)first * n; i++)
        next_random();
    for (float &v : band)
        v = next_random() % 1000;
    float *a = upload(band), *b = upload(band), *host = pinned<float>(4 * n);
    auto compute = [&](int top, int bottom, cudaStream_t stream) {
        if (rewritten)
            sweep_wide<<<dim3(blocks(n, 1024), blocks(bottom - top, ROWS_PER_THREAD)), 256, 0,
                         stream>>>(a, b, n, top, bottom);
        else
            sweep<<<dim3(blocks(n, 32), blocks(bottom - top, 8)), dim3(32, 8), 0, stream>>>(
                a, b, n, top, bottom);
    };

    const int peers[2] = {job.rank ? job.rank - 1 : MPI_PROC_NULL,
                          job.rank + 1 < job.ranks ? job.rank + 1 : MPI_PROC_NULL};
    const size_t edges[2] = {(size_t)n, (size_t)rows * n}, halos[2] = {0, (size_t)(rows + 1) * n};
    MPI_Request requests[4];
    for (int side = 0; side < 2; side++) {
        MPI_Recv_init(host + (2 + side) * n, n, MPI_FLOAT, peers[side], 0, MPI_COMM_WORLD,
                      &requests[side]);
        MPI_Send_init(host + side * n, n, MPI_FLOAT, peers[side], 0, MPI_COMM_WORLD,
                      &requests[2 + side]);
    }
    cudaStream_t urgent = new_stream(-1), bulk = new_stream(0);
    cudaEvent_t edges_done = new_event(), bulk_done = new_event();
    compute(1, 2, urgent); // loads the kernel, and opens the connections
    MPI_Startall(4, requests);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);

    double start = job.seconds();
    for (int s = 0; s < sweeps; s++, std::swap(a, b)) {
        cudaStreamWaitEvent(urgent, bulk_done);
        cudaStreamWaitEvent(bulk, edges_done);
        compute(2, rows, bulk);
        cudaEventRecord(bulk_done, bulk);
        compute(1, 2, urgent);
        compute(rows, rows + 1, urgent);
        cudaEventRecord(edges_done, urgent);
        for (int side = 0; side < 2; side++)
            cudaMemcpyAsync(host + side * n, b + edges[side], n * sizeof *b, cudaMemcpyDeviceToHost,
                            urgent);
        cudaStreamSynchronize(urgent);
        MPI_Startall(4, requests);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        for (int side = 0; side < 2; side++)
            if (peers[side] != MPI_PROC_NULL)
                cudaMemcpyAsync(b + halos[side], host + (2 + side) * n, n * sizeof *b,
                                cudaMemcpyHostToDevice, urgent);
    }
    double seconds = job.seconds() - start;

    // Each rank sends its band and the row below, which the next band replaces with the same.
    band = download(a, band.size());
    if (job.rank) {
        MPI_Send(band.data() + n, (rows + 1) * n, MPI_FLOAT, 0, 1, MPI_COMM_WORLD);
        return 0;
    }
    band.resize((size_t)n * n);
    for (int rank = 1; rank < job.ranks; rank++) {
        int top = job.first(rank, n - 2) + 1, bottom = job.first(rank + 1, n - 2) + 2;
        MPI_Recv(band.data() + (size_t)top * n, (bottom - top) * n, MPI_FLOAT, rank, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return verdict("jacobi", 0, band, seconds);
}
