#include "runtime/transport/transport.h"

#include <limits.h>
#include <mpi.h>
#include <pthread.h>

#include <mpi-ext.h>

#include "runtime/transport/interfaces.h"

enum { TAG_DATA, TAG_COMMAND, TAG_NOTICE, TAG_ALARM };

/* Every so many commands a sender waits for its children, which bounds their queues. */
enum { COMMANDS_AHEAD = 256 };

_Static_assert(sizeof(MPI_Request) == sizeof(void *), "Open MPI's requests are pointers");

/* Alarms come from a second thread, and MPI takes one call at a time. */
static pthread_mutex_t mpi_lock = PTHREAD_MUTEX_INITIALIZER;
#define LOCKED(call) (pthread_mutex_lock(&mpi_lock), (void)(call), pthread_mutex_unlock(&mpi_lock))

/* MPI's own handler would have the launcher kill the job before anybody has said why. */
static void on_error(MPI_Comm *comm, int *code, ...)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    (void)comm;
    MPI_Error_string(*code, text, &length);
    log_fatal("MPI: %s", text);
}

void transport_start(struct transport *transport, const char *network)
{
    if (network)
        interfaces_choose(network);
    int provided, rank, ranks;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int below = ranks - (rank * FAN_OUT + 1);
    *transport = (struct transport){rank, ranks, below < 0 ? 0 : below < FAN_OUT ? below : FAN_OUT};
}

bool transport_knows_cuda(void)
{
    return MPIX_Query_cuda_support();
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows MPI_Wait, but not MPI_Test. */

struct pending transport_send(unsigned to, const void *data, size_t size)
{
    MPI_Request request;
    LOCKED(MPI_Isend(data, (int)size, MPI_BYTE, (int)to, TAG_DATA, MPI_COMM_WORLD, &request));
    return (struct pending){request};
}

struct pending transport_receive(unsigned from, void *data, size_t size)
{
    MPI_Request request;
    LOCKED(MPI_Irecv(data, (int)size, MPI_BYTE, (int)from, TAG_DATA, MPI_COMM_WORLD, &request));
    return (struct pending){request};
}

bool transport_done(struct pending *pending)
{
    MPI_Request request = pending->request;
    int done;
    LOCKED(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    pending->request = request;
    return done;
}

static bool tend(struct transport *transport)
{
    return transport->tend && transport->tend(transport->context);
}

/* MPI_Wait would spin for as long as a kernel runs. */
void transport_wait(struct transport *transport, struct pending pending)
{
    for (struct backoff backoff = {0}; !transport_done(&pending);) {
        tend(transport);
        backoff_wait(&backoff, BACKOFF_BUSY);
    }
}

static int parent_of(const struct transport *transport)
{
    return ((int)transport->rank - 1) / FAN_OUT;
}

static bool probe_command(const struct transport *transport, MPI_Status *status)
{
    int arrived;
    /* A probe that finds nothing takes in new messages, which only the next one sees. */
    LOCKED(MPI_Iprobe(parent_of(transport), TAG_COMMAND, MPI_COMM_WORLD, &arrived, status));
    if (!arrived)
        LOCKED(MPI_Iprobe(parent_of(transport), TAG_COMMAND, MPI_COMM_WORLD, &arrived, status));
    return arrived;
}

bool transport_has_command(const struct transport *transport)
{
    return probe_command(transport, MPI_STATUS_IGNORE);
}

static void receive_command(struct transport *transport, byte_list *command)
{
    MPI_Status status;
    for (struct backoff backoff = {0}; !probe_command(transport, &status);)
        transport_pause(transport, &backoff);
    int size;
    LOCKED(MPI_Get_count(&status, MPI_BYTE, &size));
    VEC_RESERVE(*command, (size_t)size);
    command->count = size;
    MPI_Request request;
    LOCKED(MPI_Irecv(command->at, size, MPI_BYTE, parent_of(transport), TAG_COMMAND, MPI_COMM_WORLD,
                     &request));
    transport_wait(transport, (struct pending){request});
}

void transport_broadcast(struct transport *transport, byte_list *command)
{
    if (transport->rank)
        receive_command(transport, command);
    if (command->count > INT_MAX)
        log_fatal("a command of %zu bytes is too large to send", command->count);
    __typeof__(MPI_Isend) *send =
        ++transport->commands_sent % COMMANDS_AHEAD ? MPI_Isend : MPI_Issend;
    MPI_Request requests[FAN_OUT];
    unsigned children = transport->children;
    for (unsigned i = 0; i < children; i++)
        LOCKED(send(command->at, (int)command->count, MPI_BYTE,
                    (int)(transport->rank * FAN_OUT + 1 + i), TAG_COMMAND, MPI_COMM_WORLD,
                    &requests[i]));
    for (unsigned i = 0; i < children; i++)
        transport_wait(transport, (struct pending){requests[i]});
}

void transport_notify(const struct transport *transport, struct notice notice)
{
    LOCKED(MPI_Send(&notice, sizeof notice, MPI_BYTE, parent_of(transport), TAG_NOTICE,
                    MPI_COMM_WORLD));
}

int transport_next_notice(struct transport *transport, struct notice *notice)
{
    MPI_Request request = transport->awaited_notice.request;
    if (!request)
        LOCKED(MPI_Irecv(&transport->notice, sizeof transport->notice, MPI_BYTE, MPI_ANY_SOURCE,
                         TAG_NOTICE, MPI_COMM_WORLD, &request));
    MPI_Status status;
    int done;
    LOCKED(MPI_Test(&request, &done, &status));
    transport->awaited_notice.request = done ? NULL : request;
    if (!done)
        return -1;
    *notice = transport->notice;
    return (status.MPI_SOURCE - 1) % FAN_OUT;
}

void transport_share(struct transport *transport, void *items, size_t item_size)
{
    MPI_Request request;
    LOCKED(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, items, (int)item_size, MPI_BYTE,
                          MPI_COMM_WORLD, &request));
    transport_wait(transport, (struct pending){request});
}

void transport_vote(struct transport *transport, struct ballot *ballots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ballots[i].rank = (int)transport->rank;
    struct ballot *own = xmemdup(ballots, count * sizeof *ballots);
    MPI_Request request;
    LOCKED(
        MPI_Ireduce(own, ballots, (int)count, MPI_2INT, MPI_MAXLOC, 0, MPI_COMM_WORLD, &request));
    transport_wait(transport, (struct pending){request});
    free(own);
}

struct ballot transport_raise_alarm(struct transport *transport, int value)
{
    transport->alarm = (struct ballot){value, (int)transport->rank};
    for (unsigned rank = 0; rank < transport->ranks; rank++) {
        MPI_Request request;
        if (rank == transport->rank)
            continue;
        LOCKED(MPI_Isend(&transport->alarm, 1, MPI_2INT, (int)rank, TAG_ALARM, MPI_COMM_WORLD,
                         &request));
        LOCKED(MPI_Request_free(&request));
    }
    return transport->alarm;
}

bool transport_take_alarm(struct transport *transport, struct ballot *alarm)
{
    MPI_Message message;
    int arrived = 0;
    for (int probe = 0; probe < 2 && !arrived; probe++) /* as for a command */
        LOCKED(MPI_Improbe(MPI_ANY_SOURCE, TAG_ALARM, MPI_COMM_WORLD, &arrived, &message,
                           MPI_STATUS_IGNORE));
    if (arrived)
        LOCKED(MPI_Mrecv(alarm, 1, MPI_2INT, &message, MPI_STATUS_IGNORE));
    transport->alarms_taken += arrived;
    return arrived;
}

void transport_clear_alarms(struct transport *transport)
{
    bool *has_raised = xcalloc(transport->ranks, sizeof *has_raised);
    has_raised[transport->rank] = transport->alarm.value != 0;
    transport_share(transport, has_raised, sizeof *has_raised);
    unsigned due = 0;
    for (unsigned rank = 0; rank < transport->ranks; rank++)
        due += has_raised[rank] && rank != transport->rank;
    free(has_raised);
    struct ballot alarm;
    for (struct backoff backoff = {0}; transport->alarms_taken < due;)
        if (!transport_take_alarm(transport, &alarm))
            transport_pause(transport, &backoff);
}

void transport_stop(struct transport *transport)
{
    MPI_Request request = transport->awaited_notice.request;
    if (request) {
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

bool transport_progress(struct transport *transport)
{
    int arrived;
    LOCKED(MPI_Iprobe(MPI_ANY_SOURCE, TAG_COMMAND, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE));
    return tend(transport);
}

void transport_pause(struct transport *transport, struct backoff *backoff)
{
    transport_progress(transport);
    backoff_wait(backoff, BACKOFF_BUSY);
}
