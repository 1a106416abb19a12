# shellcheck shell=bash disable=SC2016,SC2154
# For bench-slices.sh: a function for each table.

BOUND_BY_COMPUTE=('gemm 8192 24' 'nbody 540672 14' 'heat3d 640 2400' 'montecarlo 100000000 240000')

# One slice can use more than its share of the card's bandwidth, so it is no fair peer for these.
BOUND_BY_MEMORY=('jacobi 16384 3000' 'spmv 16000000 6000' 'triad 268435456 1100')

# scaling_rows COUNT RUN...: the first COUNT are also compared with one slice.
scaling_rows() {
	local count=$1 run whole one eight
	shift
	heading Run 'Native, whole card, s' 'Native, one slice, s' 'RHAC, 8 slices, s' \
		'Speed-up over one slice' "Time over the whole card's"
	for run; do
		whole=$(native whole "$run")
		eight=$(split 8 "$run")
		if ((count-- > 0)); then
			one=$(native slice "$run")
			row "\`$run\`" '%.3f | %.3f | %.3f | %.2f | %.2f' "$whole" "$one" "$eight" "$one / $eight" "$eight / $whole"
		else
			row "\`$run\`" '%.3f | | %.3f | | %.2f' "$whole" "$eight" "$eight / $whole"
		fi
	done
}

table_long() {
	scaling_rows 4 "${BOUND_BY_COMPUTE[@]}" "${BOUND_BY_MEMORY[@]}"
}

table_short() {
	scaling_rows 4 'gemm 8192 2' 'nbody 540672 2' 'heat3d 640 200' 'montecarlo 100000000 10000' \
		'jacobi 16384 200' 'spmv 16000000 200' 'triad 268435456 100'
}

# The input of plot.sh. The points for 2 and 4 slices are single runs.
table_plot() {
	local run one ranks time
	echo
	for run in "${BOUND_BY_COMPUTE[@]::2}"; do
		one=$(native slice "$run")
		echo "${run%% *} 1 1"
		for ranks in 2 4 8; do
			time=$(runs=$((ranks == 8 ? runs : 1)) split $ranks "$run")
			awk "BEGIN { printf \"${run%% *} $ranks %.2f\\n\", $one / $time }"
		done
	done
}

# Four nodes with two slices each. They have different names, so only TCP joins them.
start_nodes() {
	[ -z "$has_nodes" ] || return 0
	has_nodes=1
	DIR=$work/cluster RHAC_PREFIX=$(dirname "$(command -v rhac)")/.. "$contrib/cluster.sh" start >&2
}

on_nodes() {
	DIR=$work/cluster slices "$contrib/cluster.sh" run srun -N4 "$@"
}

table_ports() {
	local run command ours plain rewritten
	heading Run 'RHAC, s' 'Port, s' 'Ratio' 'Port with a rewritten kernel, s' 'Ratio'
	start_nodes
	for run in 'jacobi 16384 3000' 'nbody 540672 14'; do
		read -ra command <<<"port-$run"
		native whole "$run" >/dev/null
		ours=$(timed "$run" on_nodes --rhac=8)
		plain=$(seconds "$run" on_nodes -n8 --mpi=pmix "${command[@]}")
		rewritten=$(seconds "$run" on_nodes -n8 --mpi=pmix "${command[@]}" 1)
		row "\`$run\`" '%.3f | %.3f | %.2f | %.3f | %.2f' "$ours" "$plain" "$ours / $plain" \
			"$rewritten" "$ours / $rewritten"
	done
}

# Seven ranks, of which one has a slice of twice the size. Open MPI 4 starts each through the agent.
table_unequal() {
	local run='gemm 8192 24' short='gemm 8192 2' single double unequal
	cat >"$work/agent" <<-'END'
		#!/bin/sh
		[ "$PMIX_RANK" != 3 ] || export CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25
		exec "$@"
	END
	chmod +x "$work/agent"
	native whole "$run" >/dev/null
	single=$(native slice "$short")
	double=$(runs=1 timed "$short" "$contrib/slices.sh" 4)
	unequal=$(OMPI_MCA_orte_fork_agent=$work/agent split 7 "$run")
	heading Run 'Native, one slice, products/s' 'Native, double slice' 'RHAC, 6 and 1' 'Part of their sum'
	row "\`$run\`" '%.3f | %.3f | %.3f | %.1f%%' "2 / $single" "2 / $double" "24 / $unequal" \
		"100 * 24 / $unequal / (6 * 2 / $single + 2 / $double)"
}

# train LAUNCHER...: trains a small network, and times RUNS stretches of 100 steps.
train() {
	"$@" python3 -c '
import sys, time, zlib, torch
torch.manual_seed(0)
layers = [m for _ in range(4) for m in (torch.nn.Linear(2048, 2048), torch.nn.ReLU())]
net = torch.nn.Sequential(*layers).cuda()
x, y = torch.randn(2, 4096, 2048).cuda()
adam = torch.optim.Adam(net.parameters())
times = []
for steps in [10] + [100] * int(sys.argv[1]):
    for _ in range(steps):
        adam.zero_grad()
        torch.nn.functional.mse_loss(net(x), y).backward()
        adam.step()
    torch.cuda.synchronize()
    times.append(time.perf_counter())
digest = zlib.crc32(net(x).detach().cpu().numpy().tobytes())
for start, end in zip(times, times[1:]):
    print(f"ok train digest={digest:x} seconds={end - start:f} ")' "$runs" </dev/null | checked train
}

# alone_row TITLE RUN COMMAND...: the command is to be followed by a launcher.
alone_row() {
	local title=$1 plain one never
	shift
	plain=$("$@" env)
	one=$("$@" rhac run -n 1 --)
	never=$("$@" rhac run -n 2 --split=never --)
	row "$title" '%.3f | %.3f | %.3f | %.3f | %.3f' "$plain" "$one" "$one / $plain" "$never" "$never / $plain"
}

launch_time() {
	repeat "$@" alternate 100000 | median home
}

table_alone() {
	heading Run Native 'One rank' Ratio '`--split=never`' Ratio
	alone_row '`jacobi 4096 10000`, s' timed 'jacobi 4096 10000'
	alone_row 'PyTorch, s' train
	alone_row 'A tiny launch, µs' launch_time
}

# Each is also run with its defaults. Those that have no repeats get a larger size instead.
SMALL=('jacobi 500 30000' 'gemm 200 10000' 'nbody 2000 3000' 'heat3d 64 30000' 'triad 1000003 10000'
	'spmv 200000 10000' 'montecarlo 100000 500000' 'bfs 10000000' 'compact 50000000' 'libraries 20000000')

# small_job NAME [LAUNCHER...]: runs them all after one start, each into the file NAME.RUN.
small_job() {
	local run each i
	rm -f "$work/$1".*
	for run in "${SMALL[@]}"; do
		for each in "${run%% *}" "$run"; do
			for ((i = 0; i < runs; i++)); do echo "$each >>'$work/$1.$each'"; done
		done
	done >"$work/script"
	slices "${@:2}" sh "$work/script"
}

table_small() {
	local run each job times
	small_job plain
	small_job ours rhac run -n 8 --
	heading Program 'Native, ms' 'RHAC, ms' 'Longer run' 'Native, ms' 'RHAC, ms' Ratio
	for run in "${SMALL[@]}"; do
		times=()
		for each in "${run%% *}" "$run"; do
			for job in plain ours; do times+=("1000 * $(checked "$each" <"$work/$job.$each")"); done
		done
		row "${run%% *}" "%.2f | %.2f | \`${run#* }\` | %.1f | %.1f | %.2f" "${times[@]}" "${times[3]} / (${times[2]})"
	done
}

switching_row() {
	local title=$1 output
	shift
	output=$(repeat "$@")
	row "$title" '%s | %s | %s | %s' "$(median home <<<"$output")" "$(median split <<<"$output")" \
		"$(median both <<<"$output")" "$(median scalar <<<"$output")"
}

table_launches() {
	local plain ours
	heading Microseconds 'Home launch' 'Split launch' 'One of each, in turn' 'A sum for the host'
	switching_row Native alternate 20000
	switching_row '2 ranks, no MPS' rhac run -n 2 --split=always -- alternate 1000
	switching_row '8 ranks, MPS' slices rhac run -n 8 --split=always -- alternate 10000
	switching_row '8 ranks, MPS, `auto`' slices rhac run -n 8 -- alternate 10000

	export -f wall repeat
	plain=$(runs=$runs slices bash -c 'jacobi >/dev/null; repeat wall jacobi' | median seconds)
	ours=$(runs=$runs slices bash -c 'jacobi >/dev/null; repeat wall rhac run -n 8 jacobi' | median seconds)
	heading 'From start to end' 'Native, s' '8 ranks, s' 'More, s'
	row '`jacobi`' '%.2f | %.2f | %.2f' "$plain" "$ours" "$ours - $plain"
}

table_managed() {
	local ranks output field values
	heading Ranks 'Copied, ms' 'Managed, ms' 'Copied, first round' 'Managed, first round' 'Faults a round'
	for ranks in 1 4; do
		output=$(repeat rhac run -n $ranks --split=always --report="$work/report" -- scan 1024 5)
		values=()
		for field in copied managed copied_first managed_first; do
			values+=("$(median $field <<<"$output")")
		done
		row $ranks '%s | %s | %s | %s | %s' "${values[@]}" "$(jq '.managed.faults / 5 | ceil' "$work/report")"
	done
}
