#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='what a job records, and what it says when nothing is split'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

# The ranks count what they receive, and rank 0 what it plans. Spans and totals are kept apart too.
adds_up() {
	reports '.bytes.between_ranks as $all | ([.traffic.pairs[][2]] | add // 0) == $all' &&
		reports '.bytes.between_ranks as $all | .by_rank |
			(map(.bytes_sent) | add) == $all and (map(.bytes_received) | add) == $all' &&
		reports '. as $job | all(range(.ranks) as $rank | .activities | keys[] as $activity |
			([$job.timelines[$rank].spans[] | select(.[0] == $activity)[4]] | (add // 0) / 1e9) -
			$job.by_rank[$rank].seconds[.[$activity]]; fabs < 1e-4)' &&
		rhac report report.json && rhac report --html --trace report.json
}

# quietly COMMAND...: as `on`, without the report in the log.
quietly() {
	rhac run --report=report.json "$@" >out 2>err
}

test_expect_success 'a split kernel has its times, its bytes and a span on every rank' '
	passes 3 jacobi 500 6 && adds_up && test_must_be_empty err &&
	reports ".seconds as \$all | .kernels[0] | .home == null and .overhead.plan > 0 and
		(.split | .timed == 6 and .seconds < \$all and 0 < .compute.least and
			.compute.least <= .compute.mean and .compute.mean <= .compute.most and
			.compute.most <= .seconds and .transfer > 0 and .merge == 0)" &&
	reports "(.activities | index(\"compute\")) as \$compute |
		[.timelines[] | [.spans[] | select(.[0:2] == [\$compute, 0])] | length] == [6, 6, 6]" &&
	reports "[.traffic.pairs[] | select(.[0] > 0 and .[1] > 0)] == [[1, 2, 5 * 498 * 4], [2, 1, 5 * 498 * 4]]"
'

test_expect_success 'traffic adds up through host memory, with merges and with managed memory' '
	passes 3 --staged jacobi && adds_up &&
	passes 3 montecarlo && adds_up && reports ".kernels[0].split.merge > 0" &&
	passes 3 managed && adds_up && reports ".kernels[0].bytes.with_host > 0"
'

test_expect_success 'a kernel at home has its time, and the bytes that came home for it' '
	passes 2 stages whole && adds_up &&
	reports ".kernels[1] | .split == null and .home.timed == 1 and .home.seconds > 0" &&
	reports ".kernels[0].bytes.between_ranks as \$out | \$out > 0 and
		(.kernels[1].bytes | .brought_home == \$out and .between_ranks == 0)"
'

test_expect_success 'time on a rank is told from time in the context of the program' '
	reports ".by_rank[0] | .whole_seconds > 0 and .whole_seconds == .seconds.home" &&
	quietly -n 2 jacobi 64 1 && reports ".by_rank[0] | .whole_seconds == 0 and .seconds.home > 0"
'

test_expect_success 'programs in a row keep their kernels apart, and add to the same ones' '
	on 2 sh -c "jacobi 200 3 && stages whole && jacobi 200 2" && adds_up &&
	reports "[.kernels[] | [.launches, .split.timed, .home.timed]] ==
		[[5, 5, null], [1, 1, null], [1, null, 1]]" &&
	reports "(.activities | index(\"home\")) as \$home |
		[.timelines[0].spans[] | select(.[0] == \$home)[1]] == [2]"
'

test_expect_success 'launches before and after a reset of the device are timed' '
	quietly -n 2 --split=never order reset && adds_up &&
	reports ".kernels | length == 1 and all(.launches == 6 and .home.timed >= 3)"
'

# stays_small SPLIT COMMAND...: of 10,000 launches
stays_small() {
	quietly -n 2 --split="$1" "${@:2}" && adds_up >said &&
		test "$(wc -c <report.json)" -lt 600000 &&
		reports '[.activities | index("compute", "home")] as $work |
			[.timelines[0].spans[] | select(.[0] | IN($work[]))[5]] | add == 10000'
}

test_expect_success 'a long run stays small, and says that it is coalesced' '
	stays_small always order lockstep && grep coalesce said &&
	stays_small never order lockstep && grep coalesce said
'

# These may need no coalescing, since launches that wait in a long queue share spans anyway.
test_expect_success 'no launch is lost when the program runs ahead of the device' '
	stays_small always jacobi 16 10000 && stays_small never jacobi 16 10000
'

nvtx=$(dirname "$CUDA_STUB")/../../include
[ ! -e "$nvtx/nvtx3/nvToolsExt.h" ] || test_set_prereq NVTX_HEADER

test_expect_success NVTX_HEADER,UNSANITIZED 'a profiler gets a range with the name for each rank of a launch' '
	cc -shared -fPIC -I"$nvtx" -o profiler.so "$RHAC_TEST_SRCDIR/t/t0920/profiler.c" &&
	NVTX_INJECTION64_PATH=$PWD/profiler.so rhac run -n 2 --split=always jacobi 64 3 2>err &&
	test "$(grep -c "^push sweep(float const\*" err)" = 6 &&
	test "$(grep -c "^push " err)" = "$(grep -c "^pop$" err)"
'

test_expect_success 'a job that splits nothing says why in one line, with or without a report' '
	for report in "" --report=report.json; do
		rhac run -n 2 $report jacobi 16 3 2>err && test "$(wc -l <err)" = 1 &&
		grep "^rhac: nothing was split; .* sweep(float.*: it has too few threads" err || return 1
	done
'

test_expect_success 'the reason is that of the kernel that matters most' '
	rhac run -n 2 sh -c "jacobi 16 3 && triad 1000 1 && jacobi 8 3" 2>err &&
	test "$(wc -l <err)" = 1 && grep "^rhac: nothing was split; the main kernel, triad(" err
'

test_expect_success 'it says nothing if that was asked for, or if there was no kernel' '
	rhac run -n 2 --split=never jacobi 16 3 2>err && test_must_be_empty err &&
	rhac run -n 1 jacobi 16 3 2>err && test_must_be_empty err &&
	quietly -n 2 true && test_must_be_empty err && adds_up
'

test_done
