#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='contrib/check-gpu.sh notices wrong results and wrong verdicts

It runs on the CPU device here.'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

# check SUITE [LAUNCHER...]: reads the list from stdin, and leaves the TAP in out.
check() {
	local status
	cat >checks
	CHECKS=checks PROGRAMS=$RHAC_TEST_PROGRAMS "$RHAC_TEST_SRCDIR/contrib/check-gpu.sh" "$@" >out 2>err
	status=$?
	cat out err
	return $status
}

test_expect_success 'right expectations pass, and what needs a GPU is skipped' '
	check small <<-EOF &&
		suite one
		with -n 2
		report .ranks == 2
		run jacobi
		digest 0002e7d51aed7cb1
		split ^sweep
		run triad
		some ^triad: any reason
		run between stream-ordered
		both ^bump: not from cudaMalloc
		run stages whole
		home ^list: result of an atomic
		split .
		run absent
		needs a GPU
		suite large
		with -n 2
		run absent
	EOF
	test "$(grep -c "^ok - rhac run -n 2 " out)" = 4 && grep -x "ok - absent # SKIP needs a GPU" out &&
	grep -x 1..5 out
'

test_expect_success 'each kind of difference fails' '
	test_expect_code 1 check one rhac run -n 2 <<-EOF &&
		suite one
		run jacobi
		digest 1234
		split ^sweep
		split ^absent
		run merges nonsense
		split ^sweep
		run stages whole
		split ^list
		run merges mixed
		home ^two_widths: a memory fence
		run triad
		home ^triad: .*
	EOF
	test "$(grep -c "^not ok" out)" = 5 &&
	grep -x "# it did not print ok with 1234" out &&
	grep -x "# no kernel is ^absent" out &&
	grep -x "# its status is 2" out &&
	grep "^# no rule for 1/1 split: halve" out &&
	grep "^# expected split ^list, but 0/1 split" out &&
	grep "^# expected home ^two_widths a memory fence, but 0/.*different widths" out &&
	grep "^# expected home ^triad" out
'

test_expect_success 'so does a job whose report is not as its suite says' '
	printf "%s\n" "suite one" "report .by_rank | all(.bytes_over_nccl > 0)" "run jacobi" "split ." |
		test_expect_code 1 check one rhac run -n 2 && grep "^# the report fails .by_rank" out
'

test_expect_success 'a job without a report fails' '
	printf "%s\n" "suite one" "run jacobi" "split ." | test_expect_code 1 check one false &&
	grep -x "# the report is not usable" out
'

test_expect_success 'a list with a mistake, or an unknown suite, is refused' '
	printf "%s\n" "suite one" "run jacobi" "home sweep" | test_expect_code 2 check one &&
	grep "cannot understand: home sweep" err &&
	test_expect_code 2 check nonsense <"$RHAC_TEST_SRCDIR/t/gpu-checks.txt" &&
	grep "has no suite named nonsense" err
'

test_done
