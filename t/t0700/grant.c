/* Preloaded into slurmd, it lets a stand-in for /dev/rhac accept the grant. */
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver/rhac.h"

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return request == RHAC_GRANT ? 0 : (int)syscall(SYS_ioctl, fd, request, argument);
}
