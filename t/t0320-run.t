#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='rhac run: options, the command, and the choice to split'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

# refused TEXT ARGUMENT...
refused() {
	local text=$1
	shift
	! rhac run "$@" >out 2>err && cat err && grep -F -e "$text" err && test_must_be_empty out &&
		! grep -v '^rhac: ' err
}

test_expect_success 'the command runs once, with its own input, output and status' '
	echo hello | test_expect_code 42 rhac run -n 3 -- sh -c "cat; exit 42" >out 2>err &&
	test "$(cat out)" = hello && test_must_be_empty err
'

test_expect_success 'it sees the variables of Open MPI that the user set, and none of the ranks' '
	OMPI_CC=own env | grep ^OMPI_ | sort >expected &&
	OMPI_CC=own rhac run -n 2 env >out && grep -E "^(OMPI|PMIX)_" out | sort >actual &&
	test_cmp expected actual
'

test_expect_success 'a signal reaches it' '
	{ rhac run -n 2 sh -c "trap \"exit 7\" TERM; echo up; while :; do sleep 0.1; done" >up & } &&
	eventually grep -qs up up && kill $! && test_expect_code 7 wait $!
'

# A job that ended would remove a shared one from under a job that starts.
test_expect_success 'two jobs at once share no temporary folder, and leave none' '
	mkdir temporary && test_when_finished "touch release" &&
	hold() { TMPDIR=$PWD/temporary timeout 100 rhac run -n 1 sh -c "echo up; until [ -e release ]; do sleep 0.1; done"; } &&
	{ hold >up-1 & } && one=$! && { hold >up-2 & } && other=$! &&
	eventually grep -qs up up-1 && eventually grep -qs up up-2 &&
	find temporary -mindepth 1 -maxdepth 1 -type d >folders &&
	touch release && wait $one && wait $other &&
	test "$(wc -l <folders)" = 2 && rmdir temporary
'

test_expect_success 'a command that does not exist gives 127' '
	test_expect_code 127 rhac run -n 2 ./absent 2>err && grep "^rhac: cannot run ./absent" err
'

test_expect_success 'bad options are named' '
	refused "-n is" -n 0 true && refused "-n is" -n two true && refused "1 to 1024" -n 1025 true &&
	refused "number of ranks" true && refused "a command" -n 2 &&
	refused "auto|always|never" -n 2 --split=often true &&
	refused "unknown option --spilt" -n 2 --spilt=always true &&
	RHAC_DEVICE=tpu refused RHAC_DEVICE -n 2 true
'

test_expect_success 'so is a bad size, and a network that the node lacks' '
	refused "from 16M to 4T" -n 2 --memory=3M true && refused "from 16M" -n 2 --memory=1x true &&
	refused "no interface here" -n 2 --network=nope0,nope1 echo ran &&
	rhac run -n 2 --memory=1.5GiB --network=nope0,127.0.0.0/8 true
'

test_expect_success 'a report that cannot be written stops the job before the command runs' '
	refused "cannot write the report no/such" -n 2 --report=no/such/file echo ran
'

test_expect_success 'a flag wins over its variable' '
	RHAC_SPLIT=never passes 2 jacobi && all_split
'

test_expect_success '--debug logs decisions to stderr, each with its time' '
	passes 2 --debug jacobi && test "$(wc -l <out)" = 1 &&
	grep "kernel .* is placed on 2 ranks" err && ! grep -v "^rhac: [0-9]*\.[0-9]* s: " err
'

test_expect_success 'with --split=never nothing moves' '
	gives 0002e7d51aed7cb1 2 --split=never jacobi &&
	reports ".bytes.between_ranks == 0 and (.kernels[0].reason | test(\"never\"))"
'

test_expect_success 'two programs in a row share one report' '
	on 2 sh -c "jacobi && jacobi && gemm" && all_split &&
	reports "[.kernels[].launches] == [20, 2]"
'

test_expect_success 'a second program at the same time runs on one GPU, with a notice' '
	on 2 sh -c "{ until grep -qs attached first; do sleep 0.1; done; jacobi >second; true; } |
		order linger >first" &&
	grep "^ok linger" first && grep "digest=0002e7d51aed7cb1" second &&
	grep "^rhac: jacobi runs on one GPU" err
'

test_expect_success 'auto keeps short work at home' '
	passes 2 --split=auto jacobi 64 3 &&
	reports ".bytes.between_ranks == 0 and .kernels[0].reason != null"
'

# The step is long, since on a busy machine its halos take milliseconds.
test_expect_success 'auto splits work that repays it' '
	passes 2 --split=auto jacobi 2000 30 && reports ".kernels[0].split_launches > 0"
'

# On a busy machine the trial of the long launches would fail, and the short ones would go unseen.
test_expect_success 'short launches after split ones wait for no answer' '
	RHAC_TEST_EAGER=1 passes 2 --split=auto --check=0 phases long-then-short &&
	reports ".kernels[0].split_launches > 0 and .step.repeats > 100 and .step.round_trips == 0"
'

test_expect_success 'auto splits one long launch that never repeats' '
	rm -f err && await_precompiled 1 |
		RHAC_TEST_CODE_CACHE=1 passes 2 --split=auto --check=0 --debug --cache="$PWD/cold-1" phases one-launch &&
	reports ".kernels[0].split_launches == 1"
'

test_expect_success 'one that comes before its analysis is not called too short' '
	passes 2 --split=auto --check=0 --cache="$PWD/cold-2" once 100000 2000 &&
	reports ".kernels[0] | .split_launches == 1 or (.reason | test(\"too short\") | not)"
'

test_done
