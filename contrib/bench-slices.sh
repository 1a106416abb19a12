#!/bin/bash
# Prints the tables of doc/performance.md, on a machine with one H100. All of them take 20 minutes.
#
#   bench-slices.sh [RUNS [TABLE...]]
#
# RUNS   each figure of RHAC and of a port is the median of so many runs (default 3)
# TABLE  long short plot ports unequal alone small launches managed (default: all)
#
# It needs rhac, nvcc, mpicxx, jq, PyTorch and NVIDIA's MPS, and for `ports` what cluster.sh needs.
# KEEP names a folder in which a run leaves its programs and times, for one of further tables. Do not
# interrupt it: killing a process under MPS can hang the card.
set -euo pipefail
shopt -s inherit_errexit

contrib=$(dirname "$(readlink -f "$0")")
runs=${1:-3}
tables=("${@:2}")
[ ${#tables[@]} != 0 ] || tables=(long short plot ports unequal alone small launches managed)
work=${KEEP:-$(mktemp -d)}
programs=$work/bin
trap '[ ! -d "$work/cluster" ] || DIR=$work/cluster "$contrib/cluster.sh" stop; [ -n "${KEEP:-}" ] || rm -rf "$work"' EXIT
export PATH=$programs:$PATH XDG_CACHE_HOME=$work

# shellcheck source=contrib/bench/measure.sh
. "$contrib/bench/measure.sh"
# shellcheck source=contrib/bench/tables.sh
. "$contrib/bench/tables.sh"

[[ $runs =~ ^[1-9][0-9]*$ ]] || die "RUNS is '$runs', but must be a number"
for table in "${tables[@]}"; do
	declare -F "table_$table" >/dev/null || die "there is no table '$table'"
done
build_all
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
for table in "${tables[@]}"; do
	"table_$table"
done
