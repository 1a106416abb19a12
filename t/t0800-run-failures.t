#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='rhac run ends cleanly when a rank, the program or the supervisor fails'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/failures.sh
. "$RHAC_TEST_SRCDIR/t/lib/failures.sh"

HERE=$(hostname)

# Open MPI's session folders and shared memory both go here.
SCRATCH=$(mktemp -d /tmp/rhac-test.XXXXXX)
cleanup "rm -rf '$SCRATCH'"

# start QUIRKS ARGUMENT...: without the files of a test that failed, which would fail this one too.
start() {
	find "$SCRATCH" -mindepth 1 -delete
	begin timeout -v -k 5 100 env --default-signal=INT "$MARK" "${MOCKED[@]}" MOCK="$1" \
		TMPDIR="$SCRATCH" OMPI_MCA_btl_{vader,sm}_backing_directory="$SCRATCH" \
		rhac run -n 3 --split=always "${@:2}"
}

supervisor() {
	pgrep -P "$job"
}

# Open MPI 5's mpirun becomes prterun.
launcher() {
	pgrep -P "$(supervisor)" -x 'mpirun.*|prterun'
}

is_clean() {
	await no_process && ! find "$SCRATCH" -mindepth 1 | grep .
}

# Nothing else, not even from Open MPI.
only_says() {
	fails_with "$1" && test "$(wc -l <err)" = 1 && is_clean
}

all_left_by_themselves() {
	test -e released.0 && test -e released.1 && test -e released.2 && is_clean
}

test_expect_success 'a rank is killed before MPI has started' '
	start "" sleep 600 && await has_process rhac 1 && await has_process rhacd 1 &&
	signal KILL rhacd 1 && fails_with "rank 1 on $HERE died of signal 9" && is_clean
'

test_expect_success 'a rank dies as it opens its GPU, and the command never runs' '
	start crashing@2 echo ok ran && only_says "rank 2 on $HERE died of signal 9 (Killed)"
'

for rank in 0 2; do
	test_expect_success "rank $rank is killed in mid-transfer" '
		start "" --staged ./mocked jacobi 600 1000000 && await test -e running.2 &&
		test -n "$(find "$SCRATCH" -name "*segment*")" &&
		signal KILL rhacd $rank && only_says "rank $rank on $HERE died of signal 9"
	'
done

test_expect_success 'a rank is killed while its neighbours copy from it' '
	start "" ./mocked jacobi 600 1000000 && await test -e running.2 &&
	signal KILL rhacd 1 && only_says "rank 1 on $HERE died of signal 9"
'

test_expect_success 'rank 0 is killed under a program that uses managed memory' '
	start "" ./mocked managed 100000 1000000 && await test -e running.2 &&
	signal KILL rhacd 0 && only_says "rank 0 on $HERE died of signal 9"
'

# Open MPI 5 cannot be kept from adding its own words when one of its children is killed.
test_expect_success 'a guard is killed while idle, and all that the command started ends' '
	start "" sh -c "setsid sleep 600 & echo up; sleep 600" && await test -s out &&
	signal KILL rhac 1 &&
	if rhac info | grep -q "Open MPI  *4\."; then
		only_says "rank 1 on $HERE was lost"
	else
		fails_with "rank 1 on $HERE was lost" && is_clean
	fi
'

test_expect_success 'all ranks are killed at once, and one is named' '
	start "" sh -c "echo up; sleep 600" && await test -s out &&
	signal KILL rhacd && only_says "rank [012] on $HERE died"
'

test_expect_success 'a rank that stops is named after the timeout' '
	start "" --timeout=3 ./mocked jacobi 600 1000000 && await test -e running.2 &&
	signal STOP rhacd 2 && only_says "rank 2 on $HERE has not answered for 3 s"
'

test_expect_success 'a long compile and a long kernel are not silence' '
	start "slow-compiler@1 slow@1" --timeout=3 ./mocked jacobi 100 1 &&
	ends 0 && grep "^ok jacobi" out && test_must_be_empty err && is_clean
'

# Ctrl-Z stops the supervisor and the command. A debugger stops the program.
test_expect_success 'neither is a stopped program, a stopped supervisor, or a stopped job' '
	start "" --timeout=2 sh -c "until [ -e go ]; do sleep 0.1; done | ./mocked order linger" &&
	await grep -q attached out &&
	signal STOP order && signal STOP rhacd && sleep 3 && signal CONT rhacd &&
	kill -STOP $(supervisor) && sleep 3 && signal CONT && touch go &&
	ends 0 && grep "^ok linger" out && test_must_be_empty err && is_clean
'

test_expect_success 'the program crashes with work in the queue, and the ranks leave by themselves' '
	start "" --report=report.json ./mocked-exec jacobi 600 1000000 && await test -e running.2 &&
	signal SEGV jacobi && ends 139 && test_must_be_empty err && all_left_by_themselves &&
	jq -e ".kernels[0].split_launches > 0" report.json
'

test_expect_success 'Ctrl-C does not wait for a queue of long kernels' '
	start endless ./mocked-exec jacobi 100 1000 && await test -e running.2 &&
	kill -INT $(supervisor) && ends 130 && test_must_be_empty err && is_clean
'

test_expect_success 'under MPS it does, and the ranks leave by themselves' '
	start "mps slow" ./mocked-exec jacobi 100 1 && await test -e running.2 &&
	kill -INT $(supervisor) && ends 130 && test_must_be_empty err && all_left_by_themselves
'

test_expect_success 'Ctrl-C ends a start-up that is stuck' '
	start stalling@1 true && await test -e stalled.1 &&
	kill -INT $(supervisor) && ends 130 && test_must_be_empty err && is_clean
'

test_expect_success 'the supervisor is killed' '
	start "" ./mocked jacobi 600 1000000 && await test -e running.2 &&
	kill -KILL $(supervisor) && ends && is_clean && says "rank 0 on $HERE has lost rhac run" &&
	all_left_by_themselves
'

test_expect_success 'mpirun is killed, and so cannot remove its files' '
	start "" sh -c "echo up; sleep 600" && await test -s out &&
	test -n "$(find "$SCRATCH" -name "*segment*")" &&
	kill -KILL $(launcher) && fails_with "mpirun on $HERE was killed" && is_clean
'

test_expect_success 'mpirun hangs after a rank has died' '
	start "" sh -c "echo up; sleep 600" && await test -s out &&
	kill -STOP $(launcher) && signal KILL rhacd 1 && only_says "rank 1 on $HERE died of signal 9"
'

test_expect_success 'mpirun and the supervisor are killed together' '
	start "" sh -c "echo up; exec sleep 600" && await test -s out &&
	mpirun=$(launcher) && kill -KILL $mpirun $(supervisor) && ends && is_clean
'

test_expect_success 'by default, shared memory is in a private folder of /dev/shm, which goes too' '
	begin timeout -v 100 env "$MARK" rhac run -n 2 sh -c "echo up; sleep 600" && await test -s out &&
	folder=$(grep -om1 "/dev/shm/rhac-[0-9a-f]*" "/proc/$(processes rhacd 1)/maps") &&
	test "$(stat -c %a "$folder")" = 700 &&
	kill -KILL $(launcher) && ends && test ! -e "$folder"
'

test_expect_success 'a job with a closed stderr keeps its shared memory until it ends' '
	OMPI_MCA_btl_vader_backing_directory=$SCRATCH \
		rhac run -n 2 --debug sh -c "sleep 0.5; find $SCRATCH -name \"*segment*\"" >segments 2>&- &&
	test "$(wc -l <segments)" = 2 && is_clean
'

test_expect_success 'a failure spares the children that rhac run was started with' '
	begin bash -c "sleep 600 & echo \$! >spared; exec env \"\$@\" rhac run -n 2 true" - \
		"${MOCKED[@]}" MOCK=crashing@1 &&
	fails_with "rank 1" && kill $(cat spared)
'

test_done
