#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='The parts that have threads, under ThreadSanitizer'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"
# shellcheck source=t/lib/cpudev.sh
. "$RHAC_TEST_SRCDIR/t/lib/cpudev.sh"

if [[ $SANITIZER_RUNTIME != *tsan* ]]; then
	skip_all='it needs --enable-sanitizers=thread'
	test_done
fi

# Shells crash with it preloaded, so these jobs start none. Open MPI's and PMIx's races are theirs.
printf 'race:%s\n' libpmix.so libopen-pal.so libopen-rte.so libevent_core >suppressions
export TSAN_OPTIONS=${TSAN_OPTIONS:-}:suppressions=\"$PWD/suppressions\"
RUN_AS=(env "LD_PRELOAD=$SANITIZER_RUNTIME")

while read -r -a job; do
	test_expect_success "${job[*]}" 'passes 2 --check=0 "${job[@]}" </dev/null'
done <<-EOF
	jacobi 300 120
	--staged heat3d
	--tune=always tuned changes
	--split=auto jacobi 500 100
	order streams
	order callback
	order threads
	order errors
	order reset
	state prints
	managed 100000
	unified threads
	unified overlapped
	unified callback
	unified system-calls
EOF

# The jobs above write a report, and so none of their launches takes the client's bypass.
test_expect_success 'random programs, without a report' '
	random() { timeout 200 "${RUN_AS[@]}" rhac run "$@" random-programs --no-managed 1 20; } &&
	random -n 1 >expected && test "$(grep -c "^seed .* digest " expected)" = 20 &&
	random -n 2 >actual && test_cmp expected actual
'

for program in stream-order runtime-api; do
	test_expect_success "$program, on the CPU device alone" 'on_cpu $program && grep "^ok " out'
done

test_done
