#!/bin/bash
# Prints the tables of doc/performance.md, on a machine with one H100. One run of all takes 20 minutes.
#
#   bench-slices.sh [RUNS [TABLE...]]
#
# RUNS   each figure of RHAC, of a port and of a native run of under a second is the median of so
#        many runs (default 3)
# TABLE  long short plot ports unequal alone small launches managed steps steady nodes (default: all)
#
# KEEP   a folder that keeps the programs, and native times and digests, for further calls
#
# The last three tables are of t/workloads/steps. Each of their jobs starts with cold caches. A run that
# fails or has a wrong digest shows as "failed", and the script goes on and ends with status 1.
#
#   steps   every program's large run: on the whole card, on one slice, and by RHAC on eight slices
#   steady  all but once and wavefront, with steps for 3 s on the whole card
#   nodes   copyback and faces likewise, on 4 Slurm nodes of 2 slices with TCP between them
#
# PROGRAMS  only these rows, as in "copyback once" (default: all)
# MEASURE   only these columns, of "whole slice auto" (default: all). For a native time that is neither
#           measured nor in KEEP, `steps` shows an earlier one from an H100, with a star. `steady` and
#           `nodes` always need one native run on the whole card, for its digest.
# LOGS      a folder for each job's report and --debug log, also for long, short, plot and unequal. Both
#           cost time; RHAC_DEBUG=0 saves the log's.
#
# Other RHAC_ variables reach the jobs too. For example:
#
#   KEEP=/tmp/bench MEASURE=auto PROGRAMS="faces once" LOGS=logs bench-slices.sh 1 steps steady
#
# It needs rhac, nvcc and NVIDIA's MPS; for the first nine tables also mpicxx, jq and PyTorch; and for
# `ports` and `nodes` what cluster.sh needs. Do not interrupt it: killing a process under MPS can hang
# the card.
set -euo pipefail
shopt -s inherit_errexit

contrib=$(dirname "$(readlink -f "$0")")
runs=${1:-3}
tables=("${@:2}")
[ ${#tables[@]} != 0 ] || tables=(long short plot ports unequal alone small launches managed steps steady nodes)
work=$(readlink -m "${KEEP:-$(mktemp -d)}")
programs=$work/bin
has_nodes=''
trap '[ -z "$has_nodes" ] || DIR=$work/cluster "$contrib/cluster.sh" stop; [ -n "${KEEP:-}" ] || rm -rf "$work"' EXIT
export PATH=$programs:$PATH XDG_CACHE_HOME=$work

# shellcheck source=contrib/bench/measure.sh
. "$contrib/bench/measure.sh"
# shellcheck source=contrib/bench/tables.sh
. "$contrib/bench/tables.sh"
# shellcheck source=contrib/bench/steps.sh
. "$contrib/bench/steps.sh"

[[ $runs =~ ^[1-9][0-9]*$ ]] || die "RUNS is '$runs', but must be a number"
for table in "${tables[@]}"; do
	declare -F "table_$table" >/dev/null || die "there is no table '$table'"
done
check_step_choices
[ -z "${LOGS:-}" ] || LOGS=$(readlink -m "$LOGS")
mkdir -p "$programs" ${LOGS:+"$LOGS"}
rm -f "$work/failed"
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
for table in "${tables[@]}"; do
	[[ $table =~ ^(steps|steady|nodes)$ ]] || build_all
	"table_$table"
done
[ ! -e "$work/failed" ] || die "some runs failed"
