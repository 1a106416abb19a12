# shellcheck shell=bash
# Every sharness script sets test_description and then sources this file. To run one by itself:
#   make check TESTS= && RHAC_TEST_BUILDDIR=$PWD SRCDIR/t/tNNNN-NAME.t -v

: "${RHAC_TEST_BUILDDIR:=$(cd "$(dirname "$0")/.." && pwd)}"
# shellcheck source=/dev/null
. "$RHAC_TEST_BUILDDIR/t/env.sh"

unset RHAC_TEST_POLICY_SEED RHAC_TEST_EAGER
unset RHAC_DEBUG RHAC_TIMEOUT RHAC_SPLIT RHAC_REPORT RHAC_CHECK RHAC_CACHE RHAC_NETWORK RHAC_EXACT_SUMS RHAC_DATA_PATH RHAC_STAGED RHAC_CUDA_MPI RHAC_TUNE RHAC_MEMORY RHAC_ALL_SMS
# Sharness moves HOME into its scratch folder, and so the cache.
unset XDG_CACHE_HOME
export RHAC_DEVICE=cpu PATH=$RHAC_TEST_BINDIR:$RHAC_TEST_PROGRAMS:$PATH

# nvcc crashes if a sanitizer is preloaded into it.
nvcc_alone() { LD_PRELOAD='' "$REAL_NVCC" "$@"; }
[ -z "$SANITIZER_RUNTIME" ] || REAL_NVCC=$NVCC NVCC=nvcc_alone

# retry PAUSE COMMAND...: tries 600 times, with so many seconds in between.
retry() {
	local try
	for ((try = 0; try < 600; try++)); do
		! "${@:2}" || return 0
		sleep "$1"
	done
	echo "still false: ${*:2}"
	return 1
}

eventually() { retry 0.1 "$@"; }

SHARNESS_TEST_SRCDIR=$RHAC_TEST_SRCDIR/t
export SHARNESS_TEST_SRCDIR
# Sharness makes its scratch folder in the current one.
cd "$RHAC_TEST_BUILDDIR/t" || exit 1
# shellcheck source=/dev/null
. "$SHARNESS"
# shellcheck source=t/lib/output.sh
[ -n "${verbose:-}" ] || . "$RHAC_TEST_SRCDIR/t/lib/output.sh"
# A test that sets LD_PRELOAD itself would lose the sanitizer.
[ -n "$SANITIZER_RUNTIME" ] || test_set_prereq UNSANITIZED

# These take the longest under sanitizers. The random programs of t0440 reach most of their code.
if [[ -n $SANITIZER_RUNTIME && -z ${RHAC_TEST_SLOW:-} &&
	${0##*/} =~ ^t0(300|310|330|340|350|360|380|397|410|420|430|470|920)- ]]; then
	# shellcheck disable=SC2034
	skip_all='it is slow under sanitizers: set RHAC_TEST_SLOW=1'
	test_done
fi
