/* rhac run: a job on this machine, without Slurm. */
#pragma once

int run_main(int argc, char **argv);
