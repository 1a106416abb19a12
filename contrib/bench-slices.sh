#!/bin/bash
# Prints the tables of doc/performance.md, on a machine with one H100.
#
#   bench-slices.sh [RUNS]      each figure of RHAC is the median of RUNS runs (default 3)
#
# It needs rhac, nvcc, jq and NVIDIA's MPS on PATH. Do not interrupt it: killing a process under MPS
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

# scaling_row compute|memory WORKLOAD ARGUMENT...: the digest is that of the native run. One slice
# can use more than its share of the card's bandwidth, so it is a fair peer only for compute.
scaling_row() {
	local bound=$1 program=$work/$2 native digest one=0 split
	shift 2
	native=$("$program" "$@")
	digest=$(sed -n 's/^ok .* digest=\([0-9a-f]*\) .*/\1/p' <<<"$native")
	[ "$bound" = memory ] || one=$(runs=1 seconds "$digest" "$contrib/slices.sh" 8 "$program" "$@")
	split=$(seconds "$digest" "$contrib/slices.sh" 8 rhac run -n 8 -- "$program" "$@")
	awk -v run="${program##*/} $*" -v whole="$(median seconds <<<"$native")" -v one="$one" -v rhac="$split" 'BEGIN {
		printf "| `%s` | %.2f | %s | %.2f | %s | %.2f |\n", run, whole, one ? sprintf("%.2f", one) : "",
			rhac, one ? sprintf("**%.2f**", one / rhac) : "", rhac / whole }'
}

scan_row() {
	local output field
	output=$(repeat rhac run -n "$1" --split=always --report="$work/report" -- "$work/scan" 1024 5)
	printf '| %s ' "$1"
	for field in copied managed copied_first managed_first; do
		printf '| %s ' "$(median $field <<<"$output")"
	done
	echo "| $(jq '.managed.faults / 5 | ceil' "$work/report") |"
}

switching_row() {
	local title=$1 output
	shift
	output=$(repeat "$@" "$work/alternate")
	echo "| $title | $(median home <<<"$output") | $(median split <<<"$output") | $(median both <<<"$output") |"
}

for source in "$contrib"/../t/workloads/{gemm,nbody,montecarlo,heat3d,jacobi,triad,spmv}.cu \
	"$contrib"/examples/{alternate,scan}.cu; do
	build "$source" &
done
wait
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader

cat <<'END'

| Run | Native, whole card, s | Native, one slice, s | RHAC, 8 slices, s | Speed-up over one slice | Time over the whole card's |
|---|---|---|---|---|---|
END
scaling_row compute gemm 8192 24
scaling_row compute nbody 540672 14
scaling_row compute montecarlo 100000000 240000
scaling_row compute heat3d 640 2400
scaling_row memory jacobi 16384 3000
scaling_row memory spmv 16000000 6000
scaling_row memory triad 268435456 1100

cat <<'END'

| Microseconds | Home launch | Split launch | One of each, in turn |
|---|---|---|---|
END
switching_row "Native" env
switching_row "2 ranks, no MPS" rhac run -n 2 --split=always --
switching_row "2 ranks, MPS" "$contrib/slices.sh" 8 rhac run -n 2 --split=always --
switching_row "8 ranks, MPS" "$contrib/slices.sh" 8 rhac run -n 8 --split=always --

cat <<'END'

| Ranks | Copied, ms | Managed, ms | Copied, first round | Managed, first round | Faults a round |
|---|---|---|---|---|---|
END
scan_row 1
scan_row 4
