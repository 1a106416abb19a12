/* Arguments and output of the commands that only print. */
#pragma once

#include "common/log.h"

/* Returns only if there are none. It answers --help, and refuses the rest with status 2. */
void take_no_arguments(int argc, char **argv, const char *command, const char *usage);

/* Prints one line to stdout. Control characters become '?'. */
void print_line(const char *format, ...) PRINTF_LIKE(1);

/* Returns `status`, unless stdout could not be written. */
int finish_output(int status);
