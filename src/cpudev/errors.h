/* Names and texts of errors. The driver and the runtime give the same numbers to the same errors.
 */
#pragma once

/* Each library gets its own, made from the toolkit's header. NULL for a number it does not have. */
const char *error_name(int code);

/* CUDA's words for the errors that the CPU device gives, and error_name() for the others. */
const char *error_text(int code);
