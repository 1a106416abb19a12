#pragma once

/* rhac report. Returns the exit status. */
int report_main(int argc, char **argv);
