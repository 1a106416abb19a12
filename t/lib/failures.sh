# shellcheck shell=bash
# For the scripts that make jobs fail. Source it in the folder in which the jobs will run.

# Every process of a job inherits this.
MARK=FAILING_JOB=$PWD

# `env "${MOCKED[@]}" MOCK=QUIRKS` gives a job the driver of t0800/mock-driver.c. Its CUDA programs
# must be started through ./mocked or ./mocked-exec.
mkdir driver
cp "$RHAC_TEST_PROGRAMS/mock-driver.so" driver/libcuda.so.1
ln -s "$RHAC_TEST_LIBDIR/cpudev.so" driver/
# An empty file hides any NCCL that the machine has.
: >driver/libnccl.so.2
# shellcheck disable=SC2034
MOCKED=(RHAC_DEVICE=cuda "LD_LIBRARY_PATH=$PWD/driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
# In ./mocked the shell stays, so that the program is no child of the supervisor.
# shellcheck disable=SC2016
printf '%s\n' '#!/bin/sh' "LD_PRELOAD=\$LD_PRELOAD:$(echo "$RHAC_TEST_LIBDIR"/libcudart.so.??)" \
	'"$@" || exit' >mocked
sed '$s/.*/exec "$@"/' mocked >mocked-exec
chmod 755 mocked mocked-exec

await() {
	retry 0.05 "$@" && return
	cat out err
	return 1
}

# processes [NAME [RANK]]: those of the job.
processes() {
	local file
	grep -lsxzF "$MARK" /proc/[0-9]*/environ | while read -r file; do
		[ -z "${1:-}" ] || grep -qsx "$1" "${file%/*}/comm" || continue
		[ -z "${2:-}" ] || grep -qsxz "PMIX_RANK=$2" "$file" || continue
		echo "${file//[^0-9]/}"
	done
}

has_process() {
	[ -n "$(processes "$@")" ]
}

no_process() {
	! has_process "$@"
}

# signal SIGNAL [NAME [RANK]]: fails if it reaches no process. Some may end between the listing and
# the signal, which bash's own kill allows, and /bin/kill does not.
signal() {
	local pids
	mapfile -t pids < <(processes "${@:2}")
	kill "-$1" "${pids[@]}"
}

# begin COMMAND...: starts a job in the background, best under `timeout -v`. Sets job, and leaves out and err.
begin() {
	rm -f running.* stalled.* released.* report.json out
	"$@" >out 2>err &
	job=$!
	test_when_finished "processes | xargs -r kill -KILL; :"
}

# ends [STATUS]: with that status, or with any failure of its own.
# shellcheck disable=SC2120 # the scripts pass it
ends() {
	local status=0 since=$EPOCHREALTIME
	wait "$job" || status=$?
	cat out err
	echo "status $status after $(((${EPOCHREALTIME/[.,]/} - ${since/[.,]/}) / 1000)) ms"
	! grep '^timeout: sending' err && if [ $# = 1 ]; then [ $status = "$1" ]; else [ $status != 0 ]; fi
}

# says PATTERN: that is RHAC's only line.
says() {
	[ "$(grep -c '^rhac: ' err)" = 1 ] && grep -q "^rhac: $1" err
}

# fails_with PATTERN: and the program has given no answer.
fails_with() {
	ends && says "$1" && ! grep -E '^(ok|FAIL) ' out && await no_process
}

# with QUIRKS COMMAND...: for the commands of runtime.sh.
with() {
	# shellcheck disable=SC2034
	local RUN_AS=(env "${MOCKED[@]}" MOCK="$1")
	"${@:2}"
}
