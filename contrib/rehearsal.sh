# shellcheck shell=bash
# What scale.sh and project.sh share: running src/runtime/rehearsal on the workloads' real profiles.
export LC_ALL=C

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# require_counts VARIABLE...
require_counts() {
	local name
	for name; do
		[[ ${!name} =~ ^[1-9][0-9]{0,8}$ ]] || die "$name must be a whole number above 0, not '${!name}'"
	done
}

# use_build FOLDER: sets $work, which is removed at the end.
use_build() {
	local file workload
	build=$1
	for file in t/env.sh src/runtime/rehearsal/rehearse t/bin/jacobi t/bin/nbody; do
		[ -e "$build/$file" ] || die "$build has no $file: run 'make check TESTS=' in a build folder"
	done
	# shellcheck source=/dev/null
	. "$build/t/env.sh"
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	for workload in jacobi nbody; do
		"$RHAC_TEST_BINDIR/rhac" mapa --json "$build/t/bin/$workload" >"$work/$workload.json"
	done
}

# rehearse time|project WORKLOAD ARGUMENT...
rehearse() {
	"$build/src/runtime/rehearsal/rehearse" "$1" "$2" "$work/$2.json" "${@:3}"
}

# field NAME: the values that standard input gives as NAME=VALUE.
field() {
	grep -o "\b$1=[0-9.]*" | cut -d= -f2
}

# grown WORKLOAD RANKS: the size that gives each rank as many threads as the benchmark gives one of 8.
grown() {
	awk -v workload="$1" -v ranks="$2" 'BEGIN {
		printf "%.0f\n", workload == "jacobi" ? 16384 * sqrt(ranks / 8) : 540672 * ranks / 8 }'
}
