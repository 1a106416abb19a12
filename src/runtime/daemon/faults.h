/*
 * Serves the program's faults on managed memory. One that needs bytes from a GPU waits until the
 * program is *quiet*: its own work on the device has ended, and it will say so before it adds more.
 */
#pragma once

#include <stdbool.h>

#include "common/region.h"

/* To be polled for reading, or -1. */
int faults_descriptor(void);

/* Serves those that are new or have waited, as far as it can. */
void faults_serve(void);

/* Call this now and then. It speaks up if a fault has waited for suspiciously long. */
void faults_watch(void);

void faults_set_quiet(bool quiet);

/* The host is about to use the region: once, or every time. A length of 0 withdraws the hint. */
void faults_hint(struct region region, bool lasting);

void faults_forget(void);
