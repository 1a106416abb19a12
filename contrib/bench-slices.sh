#!/bin/bash
# Prints the tables of doc/performance.md, on a machine with one H100.
#
#   bench-slices.sh [RUNS]      each figure is the median of RUNS runs (default 3)
#
# It needs rhac, nvcc and NVIDIA's MPS on PATH. Do not interrupt it: killing a process under MPS
# can hang the card.
set -euo pipefail

runs=${1:-3}
contrib=$(dirname "$(readlink -f "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() {
	nvcc -O2 -arch=sm_90 -o "$work/$(basename "$1" .cu)" "$1"
}

# median FIELD: of the values that the lines on standard input give as FIELD=VALUE.
median() {
	grep -o "\b$1=[0-9.]*" | cut -d= -f2 | sort -g | awk '{ v[NR] = $1 } END { print v[int((NR + 1) / 2)] }'
}

repeat() {
	local i
	for ((i = 0; i < runs; i++)); do "$@"; done
}

# seconds DIGEST COMMAND...: the median time that a workload reports. Every run must be right.
seconds() {
	local digest=$1 output
	shift
	output=$(repeat "$@")
	if [ "$(grep -c "^ok .* digest=$digest " <<<"$output")" != "$runs" ]; then
		echo "bench-slices.sh: $* did not give digest $digest: $output" >&2
		return 1
	fi
	median seconds <<<"$output"
}

scaling_row() {
	local digest=$1 program=$work/$2 whole one always auto
	shift 2
	whole=$(seconds "$digest" "$program" "$@")
	one=$(seconds "$digest" "$contrib/slices.sh" 8 "$program" "$@")
	always=$(seconds "$digest" "$contrib/slices.sh" 8 rhac run -n 8 --split=always -- "$program" "$@")
	auto=$(seconds "$digest" "$contrib/slices.sh" 8 rhac run -n 8 -- "$program" "$@")
	awk -v run="${program##*/} $*" -v whole="$whole" -v one="$one" -v always="$always" -v auto="$auto" 'BEGIN {
		printf "| `%s` | %.2f s | %.2f s | %.2f s, %.2fx | %.2f s, %.2fx |\n",
			run, whole, one, always, one / always, auto, one / auto }'
}

switching_row() {
	local title=$1 output
	shift
	output=$(repeat "$@" "$work/alternate")
	echo "| $title | $(median home <<<"$output") | $(median split <<<"$output") | $(median both <<<"$output") |"
}

for source in "$contrib"/../t/workloads/{gemm,nbody}.cu "$contrib/examples/alternate.cu"; do
	build "$source"
done
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader

cat <<'END'

| Run | Native, whole card | Native, one slice | RHAC, 8 slices, `always` | RHAC, 8 slices, `auto` |
|---|---|---|---|---|
END
scaling_row cc4f279e689e8ca3 gemm 8192 24
scaling_row 3a035170edcd22dd nbody 540672 14

cat <<'END'

| Microseconds | Home launch | Split launch | One of each, in turn |
|---|---|---|---|
END
switching_row "Native" env
switching_row "2 ranks, no MPS" rhac run -n 2 --split=always --
switching_row "2 ranks, MPS" "$contrib/slices.sh" 8 rhac run -n 2 --split=always --
switching_row "8 ranks, MPS" "$contrib/slices.sh" 8 rhac run -n 8 --split=always --
