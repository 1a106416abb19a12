// What the MPI ports share. They take the workloads' arguments, and print the same line.
// A last argument of 1 swaps the workload's own kernel for one that was rewritten for speed.
#pragma once
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include "check.h"

struct Job {
    int rank, ranks;

    Job()
    {
        int local, devices;
        MPI_Comm node;
        MPI_Init(nullptr, nullptr);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
        MPI_Comm_rank(node, &local);
        MPI_Comm_free(&node);
        CUDA(cudaGetDeviceCount(&devices));
        CUDA(cudaSetDevice(local % devices));
    }

    ~Job()
    {
        MPI_Finalize();
    }

    // The first of n items that a rank has.
    int first(int of_rank, int n) const
    {
        return (long)n * of_rank / ranks;
    }

    double seconds() const
    {
        device_seconds();
        MPI_Barrier(MPI_COMM_WORLD);
        return device_seconds();
    }
};

template <class T> T *pinned(size_t count)
{
    T *host;
    CUDA(cudaMallocHost(&host, count * sizeof(T)));
    return host;
}

inline cudaStream_t new_stream(int priority)
{
    cudaStream_t stream;
    CUDA(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority));
    return stream;
}

inline cudaEvent_t new_event()
{
    cudaEvent_t event;
    CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return event;
}
