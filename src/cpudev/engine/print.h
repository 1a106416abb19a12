/* Device printf and assert. */
#pragma once

#include <stdint.h>

/* For compiled code; see enum lift_call. */
int print_format(uint64_t format, uint64_t arguments);
_Noreturn void print_assertion(uint64_t text, uint64_t file, uint32_t line, uint64_t function);

/* Output is held back until the program waits for the device, as a GPU's is. Thread-safe. */
void print_flush(void);
