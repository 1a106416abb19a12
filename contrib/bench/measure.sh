# shellcheck shell=bash disable=SC2154
# For bench-slices.sh: building the programs, running them, and checking their digests.

die() {
	echo "bench-slices.sh: $*" >&2
	exit 1
}

# build NAME SOURCE [OPTION...]
build() {
	[ -x "$programs/$1" ] || nvcc -O2 -arch=sm_90 -I"$contrib/../t/workloads" -o "$programs/$1" "${@:2}"
}

build_all() {
	local name
	for name in gemm nbody montecarlo heat3d jacobi triad spmv bfs compact; do
		build $name "$contrib/../t/workloads/$name.cu" &
	done
	build libraries "$contrib/../t/workloads/libraries.cu" -lcublas &
	for name in alternate scan; do build $name "$contrib/examples/$name.cu" & done
	for name in jacobi nbody; do build port-$name "$contrib/ports/$name.cu" -ccbin mpicxx & done
	wait
}

slices() {
	"$contrib/slices.sh" 8 "$@"
}

# median FIELD: of the values that the lines on standard input give as FIELD=VALUE.
median() {
	grep -o "\b$1=[0-9.]*" | cut -d= -f2 | sort -g | awk '{ v[NR] = $1 } END { print v[int((NR + 1) / 2)] }'
}

repeat() {
	local i
	for ((i = 0; i < runs; i++)); do "$@" </dev/null; done
}

# checked RUN: the median time of the workload's lines on standard input. Each must have checked
# itself, and give the digest that was first seen for RUN, which is always a native one's.
checked() {
	local digest=$work/digest.$1 output
	output=$(cat)
	[ -s "$digest" ] || grep -om1 'digest=[0-9a-f]*' <<<"$output" >"$digest" || die "$1 printed: $output"
	[ "$(grep -c "^ok .* $(cat "$digest") " <<<"$output")" = "$runs" ] ||
		die "$1 did not give $(cat "$digest"): $output"
	median seconds <<<"$output"
}

# seconds RUN COMMAND...
seconds() {
	repeat "${@:2}" | checked "$1"
}

# timed RUN [LAUNCHER...]: the same, where RUN is the workload's command.
timed() {
	local command
	read -ra command <<<"$1"
	seconds "$@" "${command[@]}"
}

# native whole|slice RUN: the time on the whole card or on one slice, which is remembered. A run of
# under a second may be bound by the host, whose speed varies, so it is a median too.
native() {
	local time=$work/$1.$2 launcher=env first
	[ "$1" = whole ] || launcher=slices
	if [ ! -s "$time" ]; then
		first=$(runs=1 timed "$2" $launcher) || return
		if [[ $runs != 1 && $first = 0.* ]]; then timed "$2" $launcher; else echo "$first"; fi >"$time"
	fi
	cat "$time"
}

# logged NAME COMMAND...: a job whose report and messages go into LOGS, as NAME.1, NAME.2 and so on.
logged() {
	local name=${1// /-} number=1
	shift
	if [ -z "${LOGS:-}" ]; then
		"$@"
		return
	fi
	while [ -e "$LOGS/$name.$number.log" ]; do ((number++)); done
	RHAC_REPORT=$LOGS/$name.$number.json RHAC_DEBUG=${RHAC_DEBUG:-1} "$@" 2>"$LOGS/$name.$number.log"
}

# split RANKS RUN: under RHAC's defaults, which is remembered too.
split() {
	local time=$work/split$1.$2
	[ -f "$time" ] || timed "$2" logged "$2 on $1" slices rhac run -n "$1" -- >"$time"
	cat "$time"
}

# wall COMMAND...: prints seconds=TIME, from its start to its end.
wall() {
	local start=$EPOCHREALTIME
	"$@" >/dev/null
	awk "BEGIN { print \"seconds=\" $EPOCHREALTIME - $start }"
}

# heading COLUMN...
heading() {
	echo
	printf '| %s ' "$@"
	printf '|\n|'
	printf -- '---|%.0s' "$@"
	echo
}

# row TITLE FORMAT EXPRESSION...: the format has a conversion for each expression of awk.
row() {
	local IFS=,
	awk -v title="$1" "BEGIN { printf \"| %s | $2 |\\n\", title, ${*:3} }"
}
