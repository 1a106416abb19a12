#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='Data goes over NCCL where that is asked for or faster, with a stand-in for NCCL'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"
# shellcheck source=t/lib/failures.sh
. "$RHAC_TEST_SRCDIR/t/lib/failures.sh"

unset "${!NCCL_@}"
JACOBI=digest=0002e7d51aed7cb1
WITHOUT="the job goes on without NCCL"

# job QUIRKS RANKS ARGUMENT...
job() {
	rm -f started.* aborted.* nccl-world.*
	with "$1" on "${@:2}"
}

never_started() {
	! ls started.* 2>/dev/null
}

over_nccl() {
	reports "([.by_rank[].bytes_over_nccl] | add) $1"
}

HEADER=$(dirname "$CUDA_STUB")/../../include/nccl.h
[ ! -e "$HEADER" ] || test_set_prereq TOOLKIT_HAS_NCCL_H

test_expect_success TOOLKIT_HAS_NCCL_H 'the constants that RHAC declares are those of nccl.h' '
	cat >constants.c <<-EOF &&
		#include <nccl.h>
		#include "runtime/cuda/nccl.h"
		_Static_assert(NCCL_SUCCESS == (int)ncclSuccess && NCCL_BYTES == (int)ncclInt8, "");
		_Static_assert(sizeof(struct nccl_id) == sizeof(ncclUniqueId), "");
		_Static_assert(NCCL_LEAST_VERSION == NCCL_VERSION(2, 18, 0), "");
	EOF
	LD_PRELOAD= cc -fsyntax-only -I"${HEADER%/*}" -I"$RHAC_TEST_SRCDIR/src" constants.c
'

test_expect_success 'without the library, only who asks for it hears of that' '
	job "" 2 --data-path=nccl ./mocked jacobi && grep $JACOBI out && over_nccl "== 0" &&
	says "$WITHOUT: rank 0 on .*libnccl.so.2" &&
	job "own-gpu@1 no-peers" 2 true && test_must_be_empty err &&
	cp "$RHAC_TEST_PROGRAMS/mock-nccl.so" driver/libnccl.so.2
'

test_expect_success 'halos, columns, merges and gathers go over NCCL, and are counted' '
	job "" 3 --data-path=nccl sh -c "./mocked jacobi && ./mocked merges columns &&
		./mocked merges vectors && ./mocked montecarlo" &&
	grep $JACOBI out && grep digest=21a20fc4143402ee out && test_must_be_empty err && all_split &&
	over_nccl "== ([.kernels[].bytes.between_ranks] | add)" && test -e aborted.2 &&
	test -e interfaces=lo.2 &&
	reports "([.by_rank[].bytes_received] | add) == .bytes.between_ranks"
'

# A grid of this size is large enough for its interior to run while the halos are under way.
test_expect_success 'beside a kernel, and beside MPI, which carries the bytes of the host' '
	job no-peers 2 --data-path=nccl sh -c "rhac doctor && ./mocked jacobi 1100 3 && ./mocked managed" &&
	grep "^ok    staged  *2 trials within a node, over NCCL" out &&
	grep digest=82588f455d910562 out && test_must_be_empty err &&
	reports ".by_rank | any(.bytes_over_nccl < .bytes_received)"
'

while IFS='|' read -r quirks options cause; do
	test_expect_success "all ranks go on without it: $cause" '
		job "$quirks" 2 --data-path=nccl $options rhac doctor && says "$WITHOUT: $cause" &&
		grep "^ok  .* 2 trials" out && ! grep NCCL out
	' </dev/null
done <<-EOF
	nccl-old@1||rank 1 on .*too old
	nccl-failing@1||rank 1 on .*: error: no network$
	nccl-hanging@1|--timeout=4|rank . on .*: it has not started in 2 s
	nccl-corrupting@1||rank 1 on .*: it delivers wrong bytes from rank 0
	|--staged|--staged is set too
	|--device=cpu|it does not run on the CPU device
EOF

test_expect_success 'a host name that the user has set stays' '
	(export NCCL_HOSTID=mine && job "" 2 --data-path=nccl true) &&
	says "$WITHOUT: .*invalid usage: two ranks on one GPU"
'

test_expect_success 'a fault releases ranks that wait inside the driver, and a later program works' '
	job "trapping@1 blocking@0 blocking@2" 3 --data-path=nccl \
		sh -c "! ./mocked jacobi 100 50 && ./mocked jacobi" &&
	grep "^rhac: .*rank 1 .*launch failure" err && grep "check.h:.*launch failure" err &&
	grep "^rhac: after that failure, $WITHOUT" err && ! grep "NCCL has failed" err &&
	test "$(grep -c "^ok\|^FAIL" out)" = 1 && grep $JACOBI out && all_split
'

test_expect_success 'an error of NCCL becomes the error of the program' '
	job nccl-breaking@1 2 --data-path=nccl sh -c "! ./mocked jacobi 100 50 && ./mocked jacobi" &&
	grep "^rhac: NCCL has failed on rank 1: error: the link is down" err &&
	test "$(grep -c "^ok\|^FAIL" out)" = 1 && grep $JACOBI out
'

test_expect_success 'a rank that dies ends the job' '
	rm -f started.* && begin timeout -v -k 5 100 env "$MARK" "${MOCKED[@]}" RHAC_DATA_PATH=nccl \
		rhac run -n 3 --split=always ./mocked jacobi 100 1000000 &&
	await test -e running.2 && test -e started.1 && signal KILL rhacd 1 && since=$SECONDS &&
	fails_with "rank 1 on .* died of signal 9" && test $((SECONDS - since)) -le 10
'

test_expect_success 'by default it is not started for peers or on one GPU, nor if another is chosen' '
	job own-gpu@1 2 true && never_started && job no-peers 2 true && never_started &&
	job "own-gpu@1 no-peers" 2 --data-path=direct true && never_started &&
	job own-gpu@1 2 --data-path=mpi rhac doctor && never_started && grep "^ok    staged" out
'

test_expect_success 'otherwise it is timed, and ends if it is slower' '
	job "own-gpu@1 no-peers nccl-slow" 2 sh -c "rhac doctor && test -e aborted.1" &&
	grep "^ok    staged  *2 trials through" out && test_must_be_empty err
'

# Through the host, a byte takes over 30 ns here.
test_expect_success 'if it is faster it is used, and forecasts take its speed' '
	job "own-gpu@1 no-peers slow-host" 2 --split=auto --debug rhac doctor &&
	grep "^ok    staged  *2 trials within a node, over NCCL" out &&
	sed -n "s/.*a near link \([^ ]*\) bytes.*/\1/p" err | jq -e ". > 3.5e7"
'

test_expect_success 'it is used too if only its first timing meets a busy machine' '
	job "own-gpu@1 no-peers slow-host nccl-busy-at-first" 2 --debug rhac doctor &&
	grep "^ok    staged  *2 trials within a node, over NCCL" out
'

test_done
