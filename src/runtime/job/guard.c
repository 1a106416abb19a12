#include "runtime/job/guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "runtime/job/connect.h"
#include "runtime/job/job.h"

/* Seconds to wait for the supervisor's answer to a failure, and for a daemon that should leave. */
enum { ANSWER_SECONDS = 3, LEAVING_SECONDS = 2, FINISHING_SECONDS = 60 };

/* How long a guard that the supervisor does not know yet waits to see the whole job end. */
enum { DIED_MILLISECONDS = 100, FAILED_MILLISECONDS = 500, STAGGER_MILLISECONDS = 1000 };

enum { SIGNALS, CHILD, SUPERVISOR, TICKER, ATTEMPTS, WATCHED = ATTEMPTS + WATCH_ADDRESSES };

struct guard_state {
    struct guard *guard;
    struct pollfd watched[WATCHED];
    struct ticker ticker;
    struct invitation invitation;
    struct line line;
    bool invited, joined, is_remote;
    bool terminated; /* SIGTERM has come since the last call */
    bool is_told;    /* the supervisor has said why the job fails */
    int status_to_repeat;
    double quiet, stopped; /* seconds without a call, and for which the daemon has been stopped */
};

static void kill_daemon(struct guard_state *state)
{
    pid_t pid = state->guard->child.pid;
    if (pid && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
    state->guard->child.pid = 0;
}

/* Waits for one descriptor. Returns false once the clock has passed `until`. */
static bool await(int fd, double until)
{
    double left = until - clock_seconds();
    return left > 0 && fd >= 0 && poll(&(struct pollfd){fd, POLLIN}, 1, (int)(1e3 * left)) != 0;
}

/* The supervisor's next note, or NULL. Those that ask for nothing yet are dealt with here. */
static const struct note *next_note(struct guard_state *state)
{
    const struct note *note;
    while ((note = line_receive(&state->line))) {
        if (note->type == NOTE_STATUS)
            state->status_to_repeat = (int)note->rank;
        else if (note->type == NOTE_TOLD)
            state->is_told = true;
        else
            break;
    }
    return note;
}

/*
 * The status that the supervisor wants repeated, or 0. It waits for the supervisor to go first,
 * since Slurm kills the other tasks when one fails.
 */
static int repeat_status(struct guard_state *state)
{
    double until = clock_seconds() + FINISHING_SECONDS;
    do
        while (next_note(state))
            continue;
    while (state->status_to_repeat && await(state->line.fd, until));
    return state->status_to_repeat;
}

/* The status is 0 unless the launcher must end the job: it is the supervisor that fails. */
static _Noreturn void leave(struct guard_state *state, int status)
{
    kill_daemon(state);
    line_send(&state->line, (struct note){NOTE_LEFT});
    exit(status ? status : repeat_status(state));
}

static void read_signals(struct guard_state *state)
{
    struct signalfd_siginfo info;
    while (read(state->watched[SIGNALS].fd, &info, sizeof info) > 0)
        state->terminated |= info.ssi_signo == SIGTERM;
}

static _Noreturn void let_daemon_finish(struct guard_state *state, double seconds)
{
    struct child *child = &state->guard->child;
    for (double until = clock_seconds() + seconds; child->pid; read_signals(state)) {
        if (waitpid(child->pid, NULL, WNOHANG) > 0)
            child->pid = 0;
        else if (!await(state->watched[SIGNALS].fd, until))
            break;
    }
    leave(state, 0);
}

static _Noreturn void speak(struct guard_state *state, const char *what)
{
    log_line("rank %u on %s %s", state->guard->rank, watch_node(), what);
    leave(state, 1);
}

static _Noreturn void speak_of_supervisor(struct guard_state *state, const char *what)
{
    if (!state->is_told)
        log_line("rank 0 on %s %s", state->invitation.node, what);
    if (!state->guard->abort_step)
        let_daemon_finish(state, LEAVING_SECONDS);
    connect_srun();
    kill_daemon(state);
    state->guard->abort_step();
    leave(state, 1);
}

static _Noreturn void on_supervisor_gone(struct guard_state *state)
{
    if (state->guard->is_backup_monitor)
        speak_of_supervisor(state, state->guard->abort_step ? "was lost" : "has lost rhac run");
    /* Where rank 0's daemon outlives the supervisor, it tells the others to quit. */
    let_daemon_finish(state, state->guard->abort_step ? 0 : LEAVING_SECONDS);
}

/* Whether the supervisor has answered a failure, or is gone. */
static bool report(struct guard_state *state, struct note failure)
{
    line_send(&state->line, failure);
    for (double until = clock_seconds() + ANSWER_SECONDS; await(state->line.fd, until);)
        for (const struct note *note; (note = next_note(state));)
            if (note->type != NOTE_CALL)
                return true;
    /* A supervisor on this node that is only stopped will find the note. */
    return state->line.fd >= 0 && !state->is_remote;
}

static _Noreturn void on_daemon_ended(struct guard_state *state, struct note note, int status)
{
    if (note.type == NOTE_LEFT || report(state, note))
        leave(state, 0);
    /* A fault that all ranks have is told by one of the first. */
    unsigned place = state->guard->rank < 4 ? state->guard->rank : 4;
    int wait = WIFSIGNALED(status) ? DIED_MILLISECONDS
                                   : FAILED_MILLISECONDS + (int)place * STAGGER_MILLISECONDS;
    for (double until = clock_seconds() + wait / 1e3;
         !state->terminated && await(state->watched[SIGNALS].fd, until);)
        read_signals(state);
    if (state->terminated || !note.text[0])
        leave(state, 1);
    speak(state, note.text);
}

static void greet(struct guard_state *state, int fd, bool is_remote)
{
    state->line.fd = fd;
    state->is_remote = is_remote;
    line_send(&state->line,
              (struct note){NOTE_HELLO, state->guard->rank, .invitation = state->invitation});
}

static void reach_supervisor(struct guard_state *state)
{
    int fd = connect_locally(&state->invitation);
    if (fd >= 0)
        greet(state, fd, false);
    else if (state->guard->socket_name)
        on_supervisor_gone(state);
    else
        connect_start(&state->invitation, state->watched + ATTEMPTS);
}

static void hear_supervisor(struct guard_state *state)
{
    for (const struct note *note; (note = next_note(state));) {
        if (note->type == NOTE_ABORT)
            leave(state, 0);
        if (note->type == NOTE_DONE)
            let_daemon_finish(state, FINISHING_SECONDS);
        state->joined = true;
        state->terminated = false;
        state->quiet = 0;
        line_send(&state->line,
                  (struct note){state->guard->child.stopped ? NOTE_STOPPED : NOTE_RUNNING});
    }
    if (state->line.fd < 0 && (state->joined || !state->is_remote))
        on_supervisor_gone(state);
}

static void tick(struct guard_state *state)
{
    char what[128];
    double timeout = state->ticker.timeout;
    if (state->line.fd >= 0 && !state->is_remote)
        return;
    state->quiet += state->ticker.step;
    state->stopped = state->guard->child.stopped ? state->stopped + state->ticker.step : 0;
    if (state->terminated && state->quiet >= (state->joined ? timeout : LEAVING_SECONDS))
        leave(state, 1);
    snprintf(what, sizeof what, "has not answered for %.0f s", timeout);
    if (!state->invited && state->stopped >= timeout)
        speak(state, what);
    if (state->guard->is_backup_monitor && state->quiet >= timeout + BACKUP_MONITOR_DELAY)
        speak_of_supervisor(state, what);
    if (state->quiet >= timeout + BYSTANDER_DELAY)
        leave(state, 1);
    if (state->invited && state->line.fd < 0)
        reach_supervisor(state);
}

static void accept_invitation(struct guard_state *state, const struct invitation *invitation)
{
    state->invitation = *invitation;
    state->invited = true;
    state->quiet = 0;
    reach_supervisor(state);
}

static void step(struct guard_state *state)
{
    struct child *child = &state->guard->child;
    state->watched[CHILD].fd = child->line.fd;
    state->watched[SUPERVISOR].fd = state->line.fd;
    poll(state->watched, WATCHED, -1);

    int status, fd = connect_finish(state->watched + ATTEMPTS);
    if (fd >= 0)
        greet(state, fd, true);
    if (state->line.fd >= 0)
        hear_supervisor(state);
    read_signals(state);
    if (state->terminated && !state->invited)
        leave(state, 1);
    const struct note *note = child_listen(child);
    if (note)
        accept_invitation(state, &note->invitation);
    for (struct note end; waitpid(child->pid, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;)
        if (child_changed(child, status, &end))
            on_daemon_ended(state, end, status);
    if (ticker_fired(&state->ticker))
        tick(state);
}

void guard_run(struct guard *guard)
{
    struct guard_state *state = &(struct guard_state){guard};
    state->line.fd = -1;
    state->ticker = ticker_start(guard->timeout);
    for (int i = 0; i < WATCHED; i++)
        state->watched[i] = (struct pollfd){-1, POLLIN};
    state->watched[SIGNALS].fd = job_catch_signals(NULL);
    state->watched[TICKER].fd = state->ticker.fd;
    snprintf(state->invitation.node, sizeof state->invitation.node, "%s", guard->first_node);
    if (guard->socket_name) {
        struct invitation invitation = connect_invitation(guard->socket_name);
        accept_invitation(state, &invitation);
    }
    for (;;)
        step(state);
}
