/* The variables by which the plugins talk. Slurm passes SLURM_* on even under --export=NONE. */
#pragma once

/* In the script or shell of a job made with --rhac: its number of GPUs. */
#define VARIABLE_JOB_GPUS "SLURM_RHAC_GPUS"

/* From the cli_filter in srun to the SPANK plugin on the nodes: this step runs under RHAC. */
#define VARIABLE_STEP "SLURM_RHAC_STEP"

/* From the GRES plugin: the slots of gres/rhac that the job holds on this node. */
#define VARIABLE_SLOTS "SLURM_RHAC_SLOTS"

/* From the SPANK plugin to rhac-task: the word that it replaced on the command line. */
#define VARIABLE_PROGRAM "SLURM_RHAC_PROGRAM"
