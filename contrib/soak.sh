#!/bin/bash
# One long job on the CPU device that runs the test programs over and over. After each round it
# prints what each daemon holds. It fails on a wrong result, or if descriptors pile up.
#
#   soak.sh BUILD [MINUTES]     BUILD was made with `make check TESTS=`; the default is 30 minutes
#
# PERCENT  the most of one core to use (default 30)
set -euo pipefail

# Each line: the digest (or - where a program only checks itself), then the command.
programs() {
	cat <<-END
		0002e7d51aed7cb1 jacobi
		a77c5800e5e8246a gemm
		a4063fcf8e599906 heat3d
		21a20fc4143402ee montecarlo
		7eebc938148db323 compact
		- jacobi 48 2000
		- triad 20000 20
		- spmv 20000
		- managed 100000
		- copies $1
		- order threads
		- order errors
		- state variables-after-reset
		- state prints
		- unified nested
	END
}

die() {
	echo "soak.sh: $*" >&2
	exit 1
}

# The processes that hold this job's socket name in their environment.
find_daemons() {
	local pid
	for pid in $(pgrep -x rhacd); do
		! grep -qzxF "RHAC_JOB_SOCKET=$RHAC_JOB_SOCKET" "/proc/$pid/environ" 2>/dev/null || echo "$pid"
	done
}

# Sleeps until the daemons and the programs have used no more than their part of the time.
pace() {
	local ticks
	ticks=$(cat "${stats[@]}" | awk '{ sum += $14 + $15 + $16 + $17 } END { print sum }')
	local due=$((ticks * 100 / $(getconf CLK_TCK) / ${PERCENT:-30}))
	[ $due -le $SECONDS ] || sleep $((due - SECONDS))
}

# Prints each daemon's resident KiB, mappings and descriptors.
holdings() {
	local pid descriptors
	for pid in "${daemons[@]}"; do
		descriptors=("/proc/$pid/fd"/*)
		printf '\t%s\t%s\t%s' "$(awk '/^VmRSS/ { print $2 }' "/proc/$pid/status")" \
			"$(wc -l <"/proc/$pid/maps")" ${#descriptors[@]}
	done
}

soak() {
	local round=0 runs=0 digest command first now
	mapfile -t daemons < <(find_daemons)
	[ ${#daemons[@]} = 3 ] || die "found ${#daemons[@]} daemons, not 3"
	stats=("/proc/$$/stat")
	for pid in "${daemons[@]}"; do stats+=("/proc/$pid/stat"); done
	printf 'seconds\tprograms%s\n' "$(printf '\tKiB\tmaps\tfds%.0s' "${daemons[@]}")"
	while [ $SECONDS -lt $(($1 * 60)) ]; do
		while read -r digest command; do
			# shellcheck disable=SC2086
			if ! $command </dev/null >out 2>&1 || ! grep -q "^ok .*${digest#-}" out; then
				die "$command went wrong in round $round: $(cat out)"
			fi
			runs=$((runs + 1))
			pace
		done < <(programs $((round + 1)))
		round=$((round + 1))
		sleep 1 # the daemons tidy up after the program has gone
		holdings | sed "s/^/$SECONDS\t$runs/" | tee row && echo
		now=$(awk '{ print $5 + $8 + $11 }' row)
		[ "$now" -le "${first:=$now}" ] || die "the daemons' descriptors grew from $first to $now"
	done
}

if [ "${1:-}" = --inside ]; then
	soak "$2"
	exit
fi
[[ -f ${1:-}/t/env.sh && ${2:-30} =~ ^[1-9][0-9]*$ ]] || die "usage: soak.sh BUILD [MINUTES]"
# shellcheck source=/dev/null
. "$1/t/env.sh"
self=$(readlink -f "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
PATH=$RHAC_TEST_PROGRAMS:$PATH "$RHAC_TEST_BINDIR/rhac" run -n 3 --device=cpu --split=always \
	--cache=cache --report=report.json -- "$self" --inside "${2:-30}"
jq -r '"\([.kernels[].launches] | add) launches, \([.kernels[].split_launches] | add) of them split"' report.json
