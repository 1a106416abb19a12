/* The kernel in the fat binaries that fatbin_test.c reads. */
extern "C" __global__ void sample(int *out)
{
    out[blockIdx.x] = 1;
}
