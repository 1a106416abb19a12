#include "runtime/daemon/server.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/daemon/coordinator.h"
#include "runtime/daemon/faults.h"
#include "runtime/daemon/session.h"
#include "runtime/job/ward.h"
#include "runtime/transport/backoff.h"

/* The supervisor connects as soon as it can, unless it was killed. */
enum { SUPERVISOR_MILLISECONDS = 60000 };

enum { PROGRAM, LISTENER, SUPERVISOR, FAULTS, WATCHED };

static int accept_supervisor(int listener)
{
    struct pollfd waiting = {listener, POLLIN};
    int channel = -1;
    while (channel < 0 && poll(&waiting, 1, SUPERVISOR_MILLISECONDS) != 0)
        channel = channel_accept(listener);
    return channel;
}

/* MPI sends queued messages only while it is called, so this sleeps for good only between programs.
 */
static void await(struct pollfd *watched)
{
    struct backoff backoff = {0};
    struct timespec pause = {0};
    while (ppoll(watched, WATCHED, coordinator.program < 0 ? NULL : &pause, NULL) <= 0) {
        transport_progress();
        faults_watch();
        pause = backoff_next(&backoff, BACKOFF_IDLE);
    }
}

static void serve(int listener, int supervisor)
{
    for (;;) {
        struct pollfd watched[WATCHED] = {[PROGRAM] = {coordinator.program, POLLIN},
                                          [LISTENER] = {listener, POLLIN},
                                          [SUPERVISOR] = {supervisor, POLLIN},
                                          [FAULTS] = {faults_descriptor(), POLLIN}};
        await(watched);
        /* The last words of a program that has ended come before the next program or the end. */
        bool ended = watched[PROGRAM].revents & POLLHUP;
        if (!ended && watched[SUPERVISOR].revents & POLLHUP)
            ward_kill_program();
        if (!ended && watched[SUPERVISOR].revents)
            return;
        if (!ended && watched[LISTENER].revents) {
            int channel = channel_accept(listener);
            if (channel >= 0)
                session_greet(channel);
        }
        if (watched[PROGRAM].revents)
            session_serve(ended);
        if (!ended && watched[FAULTS].revents)
            faults_serve();
    }
}

int server_run(const char *socket_name, struct error *error)
{
    int listener = channel_listen(socket_name);
    if (listener < 0)
        return fail(error, "cannot listen for the program: %s", strerror(errno));
    int supervisor = accept_supervisor(listener);
    if (supervisor >= 0) {
        session_greet_supervisor(supervisor);
        serve(listener, supervisor);
        session_end();
        close(supervisor);
    }
    close(listener);
    return supervisor < 0 ? fail(error, "the command was never started") : 0;
}
