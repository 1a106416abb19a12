# shellcheck shell=bash disable=SC2016,SC2154
# For bench-slices.sh: the tables of t/workloads/steps.

# A large run, its digest (or -, if it has none), and its seconds on a whole H100 and on one slice.
LARGE_STEPS=(
	'copyback 640 400:d969e9985f1e339a:0.90:4.16'
	'scratch 640 400:672294c43149ac87:0.80:3.37'
	'logbook 640 800:eecd6b937f4fbe65:0.83:5.62'
	'faces 640 400:f2239f11cf519fb3:0.71:2.96'
	'once 20000000 200000:b5cb79a41627a1c6:0.53:4.38'
	'wavefront 4096 30:3345d7d822c2d72c:0.91:0.91'
	'residual 640 400:672294c43149ac87:0.73:3.43'
	'domain 640 800:b4f27d7a76ca593c:0.87:6.12'
	'lastblock 20000000 600:9af9f9cef7a58c5e:0.62:5.02'
	'cells 80 100:f542faee2e75f257:0.88:7.04'
	'mesh 200 1000:d3e12e55acf16562:0.61:1.91'
	'rays 768 100:a74c65dc57080705:0.71:5.81'
	'replay 640 800:b4f27d7a76ca593c:0.83:5.58'
	'streams 2560 200000:f1d527988987da36:0.69:4.47'
	'dense 12288 12:302c96ed770d195e:0.99:8.39'
	'krylov 180 800:-:0.95:4.43'
	'spectral 512 100:36526852f94431d4:1.04:4.64'
)

# These take about 3 s on the whole card.
STEADY_STEPS=('copyback 640 1340' 'scratch 640 1500' 'logbook 640 2900' 'faces 640 1700'
	'residual 640 1650' 'domain 640 2760' 'lastblock 20000000 2900' 'rays 768 420' 'mesh 200 4900'
	'cells 80 340' 'dense 12288 40' 'replay 640 2900' 'streams 11136 200000' 'krylov 240 1200'
	'spectral 512 290')
STEPS_ON_NODES=("${STEADY_STEPS[0]}" "${STEADY_STEPS[3]}")

declare -A STEP_LIBRARIES=([dense]=-lcublas [krylov]='-lcublas -lcusparse' [spectral]=-lcufft)

is_chosen() {
	[[ -z ${PROGRAMS:-} || " $PROGRAMS " == *" ${1%% *} "* ]]
}

is_measured() {
	[[ " ${MEASURE:-whole slice auto} " == *" $1 "* ]]
}

check_step_choices() {
	local word
	for word in ${PROGRAMS:-}; do
		[[ " ${LARGE_STEPS[*]%% *} " == *" $word "* ]] || die "PROGRAMS has '$word', which is not in t/workloads/steps"
	done
	for word in ${MEASURE:-}; do
		[[ $word =~ ^(whole|slice|auto)$ ]] || die "MEASURE has '$word', but can have only whole, slice and auto"
	done
}

# build_steps RUN...
build_steps() {
	local run name libraries
	for run; do
		is_chosen "$run" || continue
		name=${run%% *}
		read -ra libraries <<<"${STEP_LIBRARIES[$name]:-}"
		build "$name" "$contrib/../t/workloads/steps/$name.cu" "${libraries[@]}" &
	done
	wait
}

# cold COMMAND...: with nothing in RHAC's cache or in the driver's.
cold() {
	local cache status=0
	cache=$(mktemp -d "$work/cache.XXXXXX")
	RHAC_CACHE=$cache/rhac CUDA_CACHE_PATH=$cache/cuda "$@" || status=$?
	rm -rf "$cache"
	return $status
}

# or_failed COMMAND...: a failure costs only its cell of the table, and the script's exit status.
or_failed() {
	local time
	if time=$("$@") && [ -n "$time" ]; then
		echo "$time"
	else
		touch "$work/failed"
		echo failed
	fi
}

# step_native whole|slice RUN [SECONDS]: SECONDS stand in, with a star, for what is not to be measured.
step_native() {
	if [ $# = 2 ] || is_measured "$1" || [ -s "$work/$1.$2" ]; then
		or_failed cold native "$1" "$2"
	else
		echo "$3*"
	fi
}

# step_auto NAME RUN LAUNCHER...
step_auto() {
	! is_measured auto || or_failed timed "$2" cold logged "$2 $1" "${@:3}"
}

# ratio A B: nothing unless both are times.
ratio() {
	awk -v a="$1" -v b="$2" 'BEGIN { if (a + 0 > 0 && b + 0 > 0) printf "%.2f", a / b }'
}

# cells TEXT...: a row, with measured times rounded.
cells() {
	printf '| %s ' "$@" | sed -E 's/(\.[0-9]{3})[0-9]{3} /\1 /g'
	echo '|'
}

table_steps() {
	local entry run digest whole one eight
	build_steps "${LARGE_STEPS[@]}"
	heading Run 'Native, whole card, s' 'Native, one slice, s' 'RHAC, 8 slices, s' \
		'Speed-up over one slice' "Time over one slice's" "Time over the whole card's"
	for entry in "${LARGE_STEPS[@]}"; do
		IFS=: read -r run digest whole one <<<"$entry"
		is_chosen "$run" || continue
		# Such a program hashes no bytes, and only checks itself.
		[ "$digest" != - ] || digest=cbf29ce484222325
		echo "digest=$digest" >"$work/digest.$run"
		whole=$(step_native whole "$run" "$whole")
		one=$(step_native slice "$run" "$one")
		eight=$(step_auto slices "$run" slices rhac run -n 8 --)
		cells "\`$run\`" "$whole" "$one" "$eight" "$(ratio "$one" "$eight")" "$(ratio "$eight" "$one")" \
			"$(ratio "$eight" "$whole")"
	done
}

# steady_row NAME RUN LAUNCHER...: the native run is always needed, for its digest.
steady_row() {
	local whole eight=''
	is_chosen "$2" || return 0
	whole=$(step_native whole "$2")
	[ "$whole" = failed ] || eight=$(step_auto "$@")
	cells "\`$2\`" "$whole" "$eight" "$(ratio "$eight" "$whole")"
}

table_steady() {
	local run
	build_steps "${STEADY_STEPS[@]}"
	heading Run 'Native, whole card, s' 'RHAC, 8 slices, s' "Time over the whole card's"
	for run in "${STEADY_STEPS[@]}"; do
		steady_row slices "$run" slices rhac run -n 8 --
	done
}

table_nodes() {
	local run
	build_steps "${STEPS_ON_NODES[@]}"
	start_nodes
	heading Run 'Native, whole card, s' 'RHAC, 4 nodes of 2 slices, s' "Time over the whole card's"
	for run in "${STEPS_ON_NODES[@]}"; do
		steady_row nodes "$run" on_nodes --rhac=8
	done
}
