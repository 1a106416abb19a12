#include "runtime/job/watch.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/settings.h"

enum { TICKS_PER_TIMEOUT = 8 };

const char watch_version[] = PACKAGE_VERSION;

void line_send(const struct line *line, struct note note)
{
    if (line->fd >= 0)
        send(line->fd, &note, sizeof note, MSG_DONTWAIT | MSG_NOSIGNAL);
}

const struct note *line_receive(struct line *line)
{
    while (line->fd >= 0) {
        ssize_t size = recv(line->fd, (char *)&line->note + line->filled,
                            sizeof line->note - line->filled, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            break;
        /* A reset may be reported ahead of the last notes. The end comes after them. */
        if (size < 0 && (errno == ECONNRESET || errno == EINTR))
            continue;
        if (size <= 0) {
            line_close(line);
        } else if ((line->filled += size) == sizeof line->note) {
            line->filled = 0;
            line->note.text[sizeof line->note.text - 1] = '\0';
            return &line->note;
        }
    }
    return NULL;
}

void line_close(struct line *line)
{
    if (line->fd >= 0)
        close(line->fd);
    line->fd = -1;
    line->filled = 0;
}

struct ticker ticker_start(int timeout)
{
    struct ticker ticker = {timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), 1,
                            timeout == TIMEOUT_NEVER ? INFINITY
                            : timeout                ? timeout
                                                     : TIMEOUT_DEFAULT};
    struct timespec step = {1, 0};
    if (ticker.timeout < TICKS_PER_TIMEOUT) {
        ticker.step = ticker.timeout / TICKS_PER_TIMEOUT;
        step = (struct timespec){0, (long)(ticker.step * 1e9)};
    }
    if (ticker.fd < 0 || timerfd_settime(ticker.fd, 0, &(struct itimerspec){step, step}, NULL) < 0)
        log_fatal("cannot make a timer: %s", strerror(errno));
    return ticker;
}

bool ticker_fired(const struct ticker *ticker)
{
    uint64_t count;
    return read(ticker->fd, &count, sizeof count) > 0;
}

const char *watch_node(void)
{
    static char name[NODE_NAME_SIZE];
    if (!name[0])
        gethostname(name, sizeof name - 1);
    return name;
}
