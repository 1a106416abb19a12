#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='Links are tried before they are used, and a job does without those that fail'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"
# shellcheck source=t/lib/failures.sh
. "$RHAC_TEST_SRCDIR/t/lib/failures.sh"

test_expect_success 'doctor times the links of a job, and refuses while a program has them' '
	on 2 sh -c "rhac doctor && jacobi" && grep "^ok jacobi" out &&
	grep "^ok    direct  *2 trials from GPU to GPU: .* GB/s, .* us; slowest from rank" out &&
	test_expect_code 1 on 2 replays attached && grep "^FAIL  links .*CUDA program is using" out
'

test_expect_success 'it names a link that delivers wrong bytes' '
	with corrupting-later@1 test_expect_code 1 on 2 rhac doctor &&
	grep "^FAIL  direct  *from rank 0 .* to rank 1 .*, 8 of 16777216 bytes arrive wrong" out &&
	grep "^ok    direct  *1 trials" out
'

while IFS=: read -r quirks problem; do
	test_expect_success "no peers, if $problem" '
		with "$quirks" on 2 rhac doctor && grep "^ok    staged  *2 trials" out &&
		grep "^rhac: ranks 1 and 0 on .* exchange data through the host, since $problem" err
	' </dev/null
done <<-EOF
	corrupting@1:a copy between them gives wrong bytes
	blind@1:a kernel reads wrong bytes
	own-gpu@1 slow-peer@1:a copy between them is slower
EOF

test_expect_success 'peers stay peers if their first copies are slow only since the machine is busy' '
	with "own-gpu@1 busy-at-first" on 2 rhac doctor && grep "^ok    direct  *2 trials" out &&
	test_must_be_empty err
'

test_expect_success 'a GPU that can have only one peer gets one, and does without it when it fails too' '
	with one-import@0 on 3 sh -c "rhac doctor && ./mocked jacobi && ./mocked merges floats" &&
	grep "^ok    direct  *2 trials" out && grep "^ok    staged  *2 trials" out && all_split &&
	test "$(grep -c "^rhac: rank 0 cannot map rank 1.s memory .*through the host" err)" = 2
'

test_expect_success UNSANITIZED 'one command packs the checks and the times of a site' '
	cat >checks <<-EOF &&
		suite one
		run jacobi
		split ^sweep
	EOF
	PATH=$PATH:$(dirname "$NVCC") CHECKS=checks SUITES=one RUNS="scratch 32 4" \
		test_might_fail "$RHAC_TEST_SRCDIR/contrib/site-check.sh" rhac run -n 2 >out &&
	tar -xzf rhac-check-*.tar.gz --strip-components=1 &&
	grep -v " machine$" summary.txt >parts && printf "ok    %s\n" info links suite-one time-scratch >expected &&
	test_cmp expected parts && grep "^| .scratch 32 4. | [0-9.]* | [0-9.]* | [0-9.]* |$" times.md &&
	jq -e ".ranks == 2" scratch.json
'

test_done
