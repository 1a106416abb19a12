#include "runtime/job/guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "runtime/job/dial.h"
#include "runtime/job/job.h"

/* Seconds to wait for the supervisor's answer to a failure, and for a daemon that should leave. */
enum { ANSWER_SECONDS = 3, LEAVING_SECONDS = 2, FINISHING_SECONDS = 60 };

/* How long a guard that the supervisor does not know yet waits to see the whole job end. */
enum { DIED_MILLISECONDS = 100, FAILED_MILLISECONDS = 500, STAGGER_MILLISECONDS = 1000 };

enum { SIGNALS, WARD, SUPERVISOR, TICKER, DIALS, WATCHED = DIALS + WATCH_ADDRESSES };

static struct {
    struct guard *guard;
    struct pollfd watched[WATCHED];
    struct ticker ticker;
    struct invitation invitation;
    struct line line;
    bool invited, joined, is_remote;
    bool terminated;       /* SIGTERM has come since the last call */
    double quiet, stopped; /* seconds without a call, and for which the daemon has been stopped */
} state;

static void kill_daemon(void)
{
    pid_t pid = state.guard->ward.pid;
    if (pid && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
    state.guard->ward.pid = 0;
}

/* The status is 0 unless the launcher must end the job: it is the supervisor that fails. */
static _Noreturn void leave(int status)
{
    kill_daemon();
    line_send(&state.line, (struct note){NOTE_LEFT});
    exit(status);
}

static void read_signals(void)
{
    struct signalfd_siginfo info;
    while (read(state.watched[SIGNALS].fd, &info, sizeof info) > 0)
        state.terminated |= info.ssi_signo == SIGTERM;
}

/* Waits for one descriptor. Returns false once the clock has passed `until`. */
static bool await(int fd, double until)
{
    double left = until - clock_seconds();
    return left > 0 && fd >= 0 && poll(&(struct pollfd){fd, POLLIN}, 1, (int)(1e3 * left)) != 0;
}

static _Noreturn void let_daemon_finish(double seconds)
{
    struct ward *ward = &state.guard->ward;
    for (double until = clock_seconds() + seconds; ward->pid; read_signals()) {
        if (waitpid(ward->pid, NULL, WNOHANG) > 0)
            ward->pid = 0;
        else if (!await(state.watched[SIGNALS].fd, until))
            break;
    }
    leave(0);
}

static _Noreturn void speak(const char *what)
{
    log_line("rank %u on %s %s", state.guard->rank, watch_node(), what);
    leave(1);
}

static _Noreturn void speak_of_supervisor(const char *what)
{
    log_line("rank 0 on %s %s", state.invitation.node, what);
    if (!state.guard->abort_step)
        let_daemon_finish(LEAVING_SECONDS);
    dial_srun();
    kill_daemon();
    state.guard->abort_step();
    leave(1);
}

static _Noreturn void on_supervisor_gone(void)
{
    if (state.guard->is_deputy)
        speak_of_supervisor(state.guard->abort_step ? "was lost" : "has lost rhac run");
    /* Where rank 0's daemon outlives the supervisor, it tells the others to quit. */
    let_daemon_finish(state.guard->abort_step ? 0 : LEAVING_SECONDS);
}

/* Whether the supervisor has answered a failure, or is gone. */
static bool report(struct note failure)
{
    line_send(&state.line, failure);
    for (double until = clock_seconds() + ANSWER_SECONDS; await(state.line.fd, until);)
        for (const struct note *note; (note = line_receive(&state.line));)
            if (note->type != NOTE_CALL)
                return true;
    /* A supervisor on this node that is only stopped will find the note. */
    return state.line.fd >= 0 && !state.is_remote;
}

static _Noreturn void on_daemon_ended(struct note note, int status)
{
    if (note.type == NOTE_LEFT || report(note))
        leave(0);
    /* A fault that all ranks have is told by one of the first. */
    unsigned place = state.guard->rank < 4 ? state.guard->rank : 4;
    int wait = WIFSIGNALED(status) ? DIED_MILLISECONDS
                                   : FAILED_MILLISECONDS + (int)place * STAGGER_MILLISECONDS;
    for (double until = clock_seconds() + wait / 1e3;
         !state.terminated && await(state.watched[SIGNALS].fd, until);)
        read_signals();
    if (state.terminated || !note.text[0])
        leave(1);
    speak(note.text);
}

static void greet(int fd, bool is_remote)
{
    state.line.fd = fd;
    state.is_remote = is_remote;
    line_send(&state.line,
              (struct note){NOTE_HELLO, state.guard->rank, .invitation = state.invitation});
}

static void dial(void)
{
    int fd = dial_locally(&state.invitation);
    if (fd >= 0)
        greet(fd, false);
    else if (state.guard->socket_name)
        on_supervisor_gone();
    else
        dial_start(&state.invitation, state.watched + DIALS);
}

static void hear_supervisor(void)
{
    for (const struct note *note; (note = line_receive(&state.line));) {
        if (note->type == NOTE_ABORT)
            leave(0);
        if (note->type == NOTE_DONE)
            let_daemon_finish(FINISHING_SECONDS);
        state.joined = true;
        state.terminated = false;
        state.quiet = 0;
        line_send(&state.line,
                  (struct note){state.guard->ward.stopped ? NOTE_STOPPED : NOTE_RUNNING});
    }
    if (state.line.fd < 0 && (state.joined || !state.is_remote))
        on_supervisor_gone();
}

static void tick(void)
{
    char what[128];
    double timeout = state.ticker.timeout;
    if (state.line.fd >= 0 && !state.is_remote)
        return;
    state.quiet += state.ticker.step;
    state.stopped = state.guard->ward.stopped ? state.stopped + state.ticker.step : 0;
    if (state.terminated && state.quiet >= (state.joined ? timeout : LEAVING_SECONDS))
        leave(1);
    snprintf(what, sizeof what, "has not answered for %.0f s", timeout);
    if (!state.invited && state.stopped >= timeout)
        speak(what);
    if (state.guard->is_deputy && state.quiet >= timeout + DEPUTY_DELAY)
        speak_of_supervisor(what);
    if (state.quiet >= timeout + BYSTANDER_DELAY)
        leave(1);
    if (state.invited && state.line.fd < 0)
        dial();
}

static void accept_invitation(const struct invitation *invitation)
{
    state.invitation = *invitation;
    state.invited = true;
    state.quiet = 0;
    dial();
}

static void step(void)
{
    struct ward *ward = &state.guard->ward;
    state.watched[WARD].fd = ward->line.fd;
    state.watched[SUPERVISOR].fd = state.line.fd;
    poll(state.watched, WATCHED, -1);

    int status, fd = dial_finish(state.watched + DIALS);
    if (fd >= 0)
        greet(fd, true);
    if (state.line.fd >= 0)
        hear_supervisor();
    read_signals();
    if (state.terminated && !state.invited)
        leave(1);
    const struct note *note = ward_listen(ward);
    if (note)
        accept_invitation(&note->invitation);
    for (struct note end; waitpid(ward->pid, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;)
        if (ward_changed(ward, status, &end))
            on_daemon_ended(end, status);
    if (ticker_fired(&state.ticker))
        tick();
}

void guard_run(struct guard *guard)
{
    state.guard = guard;
    state.line.fd = -1;
    state.ticker = ticker_start(guard->timeout);
    for (int i = 0; i < WATCHED; i++)
        state.watched[i] = (struct pollfd){-1, POLLIN};
    state.watched[SIGNALS].fd = job_catch_signals(NULL);
    state.watched[TICKER].fd = state.ticker.fd;
    snprintf(state.invitation.node, sizeof state.invitation.node, "%s", guard->first_node);
    if (guard->socket_name) {
        struct invitation invitation = dial_invitation(guard->socket_name);
        accept_invitation(&invitation);
    }
    for (;;)
        step();
}
