#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='GPUs that cannot be used are refused, and the errors of one rank are those of CUDA'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"
# shellcheck source=t/lib/failures.sh
. "$RHAC_TEST_SRCDIR/t/lib/failures.sh"

HERE=$(hostname)
unset CUDA_VISIBLE_DEVICES

# refused QUIRKS RANK PATTERN [OPTION...]
refused() {
	with "$1" test_expect_code 1 on 2 "${@:4}" echo ran &&
		test_must_be_empty out && test "$(wc -l <err)" = 1 && says "rank $2 on $HERE.* $3"
}

test_expect_success 'a missing GPU' '
	refused no-gpu@1 1 "the driver finds no GPU: check the node with nvidia-smi" &&
	CUDA_VISIBLE_DEVICES=7 refused no-gpu 0 "CUDA_VISIBLE_DEVICES=.7.: name one that"
'

test_expect_success 'a missing driver, on all ranks or on some' '
	refused stub 0 "there is no GPU driver.*install one" &&
	refused stub@1 1 "has no GPU driver, but $HERE has one: install it" --device=auto
'

test_expect_success 'a driver that is too old, or does not match its kernel module' '
	refused old@1 1 "too old: it supports CUDA 12.1; install NVIDIA.s driver 535 or later" &&
	refused mismatched@1 1 "different versions: reboot"
'

# The atomics of montecarlo are merged by RHAC's own kernels.
test_expect_success 'driver 535 is not, though RHAC and the program have newer PTX' '
	with "535 535@program" passes 2 ./mocked montecarlo && all_split && test_must_be_empty err &&
	test -e accepted.0 && test -e accepted.1 && ! ls refused.*
'

test_expect_success 'nor is an older GPU or driver on one rank, which the job names' '
	with "sm_80@1 535@1" passes 2 ./mocked montecarlo && all_split &&
	says "rank 1 on $HERE has sm_80 and a driver for CUDA 12.2, but rank 0 has sm_90 and 13"
'

test_expect_success 'a driver that lacks a call' '
	mkdir lacking && ln -s "$(ldd "$RHAC_TEST_BINDIR/rhac" | grep -o "/.*/libc.so.6")" lacking/libcuda.so.1 &&
	LD_LIBRARY_PATH=$PWD/lacking test_expect_code 1 on 2 --device=cuda true &&
	says "rank 0 on $HERE: libcuda.so.1 is too old: it has no cu.*; install NVIDIA.s driver"
'

test_expect_success 'exclusive-process mode on the first GPU, or on one that is taken' '
	refused exclusive 0 "exclusive-process mode, but the program.*nvidia-smi -c DEFAULT.*MPS" &&
	refused "exclusive@1 taken@1" 1 "exclusive-process mode, but another process has it" &&
	refused prohibited@1 1 "compute mode is .prohibited.: set the default"
'

test_expect_success 'it is no obstacle on a free GPU of another rank, or under MPS' '
	with exclusive@1 on 2 true && with "exclusive mps" on 2 true
'

test_expect_success 'a bad timeout is named' '
	for value in 0 -1 1.5 2m soon; do
		test_expect_code 2 on 2 --timeout=$value true && says "--timeout is .$value., but must" || return
	done &&
	on 2 --timeout=never true && RHAC_TIMEOUT=90s on 2 true
'

for staged in 0 1; do
	test_expect_success "an illegal address on the last rank alone is the error of the program ($staged)" '
		passes 3 --check=0 --staged=$staged overrun last && all_split &&
		grep "^rhac: a split kernel failed on rank 2 " err
	'
done

for quirk in full full-of-code; do
	test_expect_success "launches stay home if rank 1 has no memory for them ($quirk)" '
		with $quirk@1 passes 3 --check=0 ./mocked jacobi && grep digest=0002e7d51aed7cb1 out &&
		reports ".kernels[0] | .split_launches == 0 and (.reason | test(\"rank 1\"))"
	'
done

test_expect_success 'if they do not fit at home either, their data overflow' '
	with full@1 passes 4 --check=0 --memory=32M ./mocked jacobi 2500 2 && grep "lie in host memory" err
'

test_expect_success 'and without host memory for that, the program is out of memory' '
	RHAC_TEST_NO_HOST_BACKING=1 with full@1 test_expect_code 2 on 4 --check=0 --memory=32M ./mocked jacobi 2500 2 &&
	grep "check.h.*out of memory" err && grep "^rhac: out of memory: kernel sweep.* on rank 1" err
'

test_expect_success 'a variable that cannot be copied back from the ranks is an error until a reset' '
	with no-return@program passes 2 ./mocked state variable-lost &&
	reports ".kernels[0].split_launches == 1"
'

test_done
