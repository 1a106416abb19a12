// The runtime's own kernel that polls its peers' counters, with this program as the peer.
#include <cerrno>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"
#include "runtime/device/tools.cu"

// As a rank shares it with its peers.
struct Progress {
    volatile uint64_t ready, done;
    pthread_mutex_t life;
};

static Progress *own, *peer;

static uint64_t on_device(const volatile void *host)
{
    void *address;
    CUDA(cudaHostGetDevicePointer(&address, const_cast<void *>(host), 0));
    return (uint64_t)address;
}

static Progress *share_progress()
{
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Progress *progress = static_cast<Progress *>(page);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&progress->life, &kind);
    CUDA(cudaHostRegister(page, 4096, cudaHostRegisterMapped));
    return progress;
}

// Says that it is ready, waits for the peer to be, and then says that it is done.
static handshake_task exchange(uint64_t number)
{
    handshake_task task = {on_device(&own->life)};
    task.before = {on_device(&own->ready),
                   number,
                   1,
                   {{on_device(&peer->ready), number, on_device(&peer->life)}}};
    task.after = {on_device(&own->done), number};
    return task;
}

static void launch_and_see_it_wait(const handshake_task &task)
{
    rhac_handshake<<<1, HANDSHAKE_THREADS>>>(task);
    while (own->ready < task.before.value && cudaStreamQuery(nullptr) == cudaErrorNotReady)
        usleep(100);
    usleep(20000);
    EXPECT(own->ready == task.before.value && own->done < task.after.value);
}

// Rows with each width of unit are read only once the peer has written them.
static void test_copies()
{
    const uint64_t units[] = {16, 8, 4, 1, 16}, part = 4096, size = 5 * part, rows = 3,
                   pitch = 1024;
    unsigned char *from, *to = upload(std::vector<unsigned char>(size));
    CUDA(cudaMallocHost(&from, size));
    memset(from, 0, size);
    handshake_task task = exchange(1);
    for (uint64_t unit : units) {
        uint64_t start = task.copy_count * part + unit;
        task.copies[task.copy_count++] = {{(uint64_t)to + start, 61 * unit, pitch, rows},
                                          {on_device(from) + start, pitch}};
    }
    launch_and_see_it_wait(task);
    for (uint64_t i = 0; i < size; i++)
        from[i] = 1 + i % 251;
    peer->ready = 1;
    std::vector<unsigned char> copied = download(to, size);
    EXPECT_EQ(own->done, 1);
    for (uint64_t i = 0; i < size; i++) {
        uint64_t unit = units[i / part], offset = i % part - unit;
        bool is_copied = offset / pitch < rows && offset % pitch < 61 * unit;
        EXPECT_EQ(copied[i], is_copied ? from[i] : 0);
    }
}

// A process takes the mutex, and ends without giving it back.
static void test_death(Progress *dying, uint64_t number)
{
    launch_and_see_it_wait(exchange(number));
    pid_t child = fork();
    if (!child)
        _exit(pthread_mutex_lock(&dying->life));
    waitpid(child, nullptr, 0);
    CUDA(cudaDeviceSynchronize());
    EXPECT_EQ(own->done, number);
    EXPECT_EQ(pthread_mutex_lock(&dying->life), EOWNERDEAD);
}

int main()
{
    own = share_progress();
    peer = share_progress();
    test_copies();
    test_death(peer, 2);
    test_death(own, 3);
    return conclude("handshake");
}
