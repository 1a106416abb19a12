/* Serves one CUDA program at a time. */
#pragma once

#include <stdbool.h>

/* Welcomes whoever connected. A program becomes the attached one, unless there is one. */
void session_greet(int channel);
void session_greet_supervisor(int channel);

/* Handles one request. Once the program has `ended`, the work that it left queued is dropped. */
void session_serve(bool ended);

/* Detaches the program, if there is one. */
void session_end(void);
