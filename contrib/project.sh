#!/bin/bash
# Projects jacobi and nbody to machines that were not measured, from the planner's real steps, and
# compares the same model with runs on eight slices of one card. It needs no GPU.
#
#   [NAME=VALUE...] project.sh BUILD       BUILD is a build folder
#
# Times are in seconds, and bandwidths in bytes per second each way.
#
# shellcheck disable=SC2016 # The backticks are Markdown.
set -euo pipefail
# shellcheck source=contrib/rehearsal.sh
. "$(dirname "$(readlink -f "$0")")/rehearsal.sh"

# The machine.
: "${GPUS:=8 64 1024}" "${PER_NODE:=8}"
: "${LAUNCH:=10e-6}"   # one split launch
: "${COPY:=11e-6}"     # one small copy, with its wait
: "${IN_NODE:=300e9}"  # between the GPUs of a node
: "${HOST_LINK:=42e9}" # between a GPU and pinned memory
: "${NETWORK:=25e9}"   # of one node
: "${LATENCY:=5e-6}"   # of a message between nodes
: "${SMS:=132}" "${SLICE_SMS:=16}"
: "${FILL:=512}" # with fewer threads for each SM, a kernel gets no faster

# One step of `jacobi 16384` and `nbody 540672`, natively: on the whole card, and on one slice.
: "${JACOBI_CARD:=1.034e-3}" "${JACOBI_SLICE:=6.39e-3}"
: "${NBODY_CARD:=0.218}" "${NBODY_SLICE:=1.699}"
# An eighth of that step under RHAC, on one slice while the others idle. The default is natively.
: "${JACOBI_SHARE:=}" "${NBODY_SHARE:=}"

# The runs on eight slices. Their times are only compared with, and may be empty.
: "${JACOBI_STEPS:=3000}" "${JACOBI_MEASURED=3.080}"
: "${NBODY_STEPS:=14}" "${NBODY_MEASURED=3.117}"
: "${START:=0.1}" # compiling the rewritten kernel, once

declare -A size=([jacobi]=16384 [nbody]=540672)

calculate() {
	awk "BEGIN { printf \"%.9g\", ($1) }"
}

# given WORKLOAD NAME: the value of a variable such as JACOBI_CARD.
given() {
	local name=${1^^}_$2
	echo "${!name}"
}

require_amounts() {
	local name
	for name; do
		[[ ${!name} =~ ^([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?$ ]] ||
			die "$name must be a number such as 0.25 or 3e9, not '${!name}'"
	done
}

require_positive() {
	local name
	require_amounts "$@"
	for name; do [ "$(calculate "${!name} > 0")" = 1 ] || die "$name must be above 0"; done
}

# model WORKLOAD SIZE RANKS PER_NODE ALONE CROWDING SMS
model() {
	rehearse project "${@:1:6}" "$(calculate "$FILL * $7")" "$LAUNCH" "$COPY" "$IN_NODE" \
		"$HOST_LINK" "$NETWORK" "$LATENCY"
}

# projection_row WORKLOAD SIZE GPUS: the work of both programs is the square of their size.
projection_row() {
	local alone output step
	alone=$(calculate "$(given "$1" CARD) * ($2 / ${size[$1]}) ^ 2")
	output=$(model "$@" "$PER_NODE" "$alone" 0 "$SMS")
	step=$(field step <<<"$output")
	printf '| `%s %s` | %d | %d | %.1f | %.3f | %.1f |\n' "$@" "$(field transfers <<<"$output")" \
		"$(field bytes <<<"$output")e-6" "${step}e3" "$(calculate "$(field whole <<<"$output") / $step")"
}

# projection fixed|grown
projection() {
	local workload gpus n
	echo "| Run, $1 size | GPUs | Transfers a step | MB a step | Projected step, ms | Speed-up over one GPU |"
	echo "|---|---|---|---|---|---|"
	for workload in jacobi nbody; do
		for gpus in $GPUS; do
			n=${size[$workload]}
			[ "$1" = fixed ] || n=$(grown "$workload" "$gpus")
			projection_row "$workload" "$n" "$gpus"
		done
	done
	echo
}

# Slices share the card's memory and power. Each loses what the native kernel loses on the whole
# card, against SMs that all ran as fast as those of a lone slice.
slices_row() {
	local slice share crowding step seconds measured error=''
	slice=$(given "$1" SLICE) share=$(given "$1" SHARE) measured=$(given "$1" MEASURED)
	crowding=$(calculate "$(given "$1" CARD) - $slice * $SLICE_SMS / $SMS")
	[[ $crowding != -* ]] || crowding=0
	[ -z "$share" ] || slice=$(calculate "8 * $share")
	step=$(model "$1" "${size[$1]}" 8 8 "$slice" "$crowding" "$SLICE_SMS" | field step)
	seconds=$(calculate "$START + $(given "$1" STEPS) * $step")
	[ -z "$measured" ] || error=$(printf '%+.0f%%' "$(calculate "100 * ($seconds / $measured - 1)")")
	printf '| `%s %s %s` | %.3f | %.2f | %s | %s |\n' "$1" "${size[$1]}" "$(given "$1" STEPS)" \
		"${step}e3" "$seconds" "$measured" "$error"
}

[ $# = 1 ] || die "usage: [NAME=VALUE...] project.sh BUILD; the names are at the top of the script"
require_counts PER_NODE SMS SLICE_SMS JACOBI_STEPS NBODY_STEPS
require_amounts LAUNCH COPY LATENCY FILL START
require_positive IN_NODE HOST_LINK NETWORK {JACOBI,NBODY}_{CARD,SLICE}
for name in {JACOBI,NBODY}_{SHARE,MEASURED}; do [ -z "${!name}" ] || require_positive "$name"; done
GPUS=${GPUS//,/ }
for gpus in $GPUS; do
	if [[ ! $gpus =~ ^[1-9][0-9]{0,3}$ ]] || ((gpus < 2 || gpus > 1024)); then
		die "GPUS must list numbers from 2 to 1024, not '$gpus'"
	fi
done
use_build "$1"

projection fixed
projection grown
echo "| Run on 8 slices | Predicted step, ms | Predicted, s | Measured, s | Error |"
echo "|---|---|---|---|---|"
slices_row jacobi
slices_row nbody
