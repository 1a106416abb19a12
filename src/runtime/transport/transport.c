#include "runtime/transport/transport.h"

#include <limits.h>
#include <mpi.h>

#include <mpi-ext.h>

#include "runtime/transport/backoff.h"

enum { TAG_DATA, TAG_COMMAND };

/* Commands go down a tree in which each rank has this many children. */
enum { FAN_OUT = 16 };

/* Every so many commands a sender waits for its children, which bounds their queues. */
enum { COMMANDS_AHEAD = 256 };

_Static_assert(sizeof(MPI_Request) == sizeof(void *), "Open MPI's requests are pointers");

static int own_rank, rank_count;
static void (*on_progress)(void);

/* MPI's own handler would have the launcher kill the job before anybody has said why. */
static void on_error(MPI_Comm *comm, int *code, ...)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    (void)comm;
    MPI_Error_string(*code, text, &length);
    log_fatal("MPI: %s", text);
}

void transport_start(const char *network)
{
    if (network)
        setenv("OMPI_MCA_btl_tcp_if_include", network, 1);
    /* The CUDA driver has threads of its own, but only this one calls MPI. */
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
}

void transport_stop(void)
{
    MPI_Finalize();
}

unsigned transport_rank(void)
{
    return own_rank;
}

unsigned transport_ranks(void)
{
    return rank_count;
}

bool transport_knows_cuda(void)
{
    return MPIX_Query_cuda_support();
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows MPI_Wait, but not MPI_Test. */

struct pending transport_send(unsigned to, const void *data, size_t size)
{
    MPI_Request request;
    MPI_Isend(data, (int)size, MPI_BYTE, (int)to, TAG_DATA, MPI_COMM_WORLD, &request);
    return (struct pending){request};
}

struct pending transport_receive(unsigned from, void *data, size_t size)
{
    MPI_Request request;
    MPI_Irecv(data, (int)size, MPI_BYTE, (int)from, TAG_DATA, MPI_COMM_WORLD, &request);
    return (struct pending){request};
}

bool transport_done(struct pending *pending)
{
    MPI_Request request = pending->request;
    int done;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    pending->request = request;
    return done;
}

static void wait_a_little(struct backoff *backoff, double longest)
{
    if (on_progress)
        on_progress();
    backoff_wait(backoff, longest);
}

/* MPI_Wait would spin for as long as a kernel runs. */
void transport_wait(struct pending pending)
{
    for (struct backoff backoff = {0}; !transport_done(&pending);)
        wait_a_little(&backoff, BACKOFF_BUSY);
}

static void finish(MPI_Request request)
{
    transport_wait((struct pending){request});
}

static void receive_command(byte_list *command)
{
    int parent = (own_rank - 1) / FAN_OUT, arrived, size;
    MPI_Status status;
    for (struct backoff backoff = {0};; wait_a_little(&backoff, BACKOFF_IDLE)) {
        /* A probe that finds nothing takes in new messages, which only the next one sees. */
        MPI_Iprobe(parent, TAG_COMMAND, MPI_COMM_WORLD, &arrived, &status);
        if (!arrived)
            MPI_Iprobe(parent, TAG_COMMAND, MPI_COMM_WORLD, &arrived, &status);
        if (arrived)
            break;
    }
    MPI_Get_count(&status, MPI_BYTE, &size);
    VEC_RESERVE(*command, (size_t)size);
    command->count = size;
    MPI_Request request;
    MPI_Irecv(command->at, size, MPI_BYTE, parent, TAG_COMMAND, MPI_COMM_WORLD, &request);
    finish(request);
}

void transport_broadcast(byte_list *command)
{
    static unsigned sent;
    if (own_rank)
        receive_command(command);
    if (command->count > INT_MAX)
        log_fatal("a command of %zu bytes is too large to send", command->count);
    __typeof__(MPI_Isend) *send = ++sent % COMMANDS_AHEAD ? MPI_Isend : MPI_Issend;
    MPI_Request requests[FAN_OUT];
    int children = 0;
    for (int child = own_rank * FAN_OUT + 1; children < FAN_OUT && child < rank_count; child++)
        send(command->at, (int)command->count, MPI_BYTE, child, TAG_COMMAND, MPI_COMM_WORLD,
             &requests[children++]);
    for (int i = 0; i < children; i++)
        finish(requests[i]);
}

void transport_share(void *items, size_t item_size)
{
    MPI_Request request;
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, items, (int)item_size, MPI_BYTE, MPI_COMM_WORLD,
                   &request);
    finish(request);
}

void transport_vote(int *value, int *rank)
{
    int own[2] = {*value, own_rank}, largest[2] = {*value, own_rank};
    MPI_Request request;
    MPI_Ireduce(own, largest, 1, MPI_2INT, MPI_MAXLOC, 0, MPI_COMM_WORLD, &request);
    finish(request);
    *value = largest[0];
    *rank = largest[1];
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

void transport_progress(void)
{
    int arrived;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_COMMAND, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
    if (on_progress)
        on_progress();
}

void transport_on_progress(void (*tend)(void))
{
    on_progress = tend;
}
