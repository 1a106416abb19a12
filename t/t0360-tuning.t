#!/bin/bash
# Sharness evaluates the tests' bodies, and reads test_description.
# shellcheck disable=SC2016,SC2034
test_description='Variants of split kernels give the same results'

# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

while read -r workload digest variant; do
	test_expect_success "$workload runs as: $variant" '
		gives $digest 3 --tune=always $workload </dev/null && all_split &&
		reports ".kernels[0].variant == $variant"
	'
done <<-EOF
	jacobi 0002e7d51aed7cb1 "16 blocks in one (1 apart in y), with constants"
	heat3d a4063fcf8e599906 "16 blocks in one (16 apart in x), with constants"
	spmv 519014fa225dc562 "16 blocks in one (1 apart in x), unrolled, with constants"
	nbody 3081499c9d02025d "unrolled"
	gemm a77c5800e5e8246a null
EOF

test_expect_success 'unrolled loops run every round once' '
	passes 2 --tune=always tuned counts && reports ".kernels[0].variant | test(\"unrolled\")"
'

test_expect_success 'an argument that changes is a constant no longer' '
	passes 2 --tune=always tuned changes && all_split && reports .kernels[0].variant
'

test_expect_success 'walks reach each block once, in any shape' '
	passes 3 --tune=always tuned shapes && all_split
'

test_expect_success 'random kernels' '
	rhac run -n 1 random-kernels 500 8 >expected &&
	on 3 --tune=always random-kernels 500 8 && test_cmp expected out &&
	reports "[.kernels[].variant | values] | length >= 8"
'

test_expect_success 'trials of variants among the launches leave the result alone' '
	rhac run -n 1 jacobi 600 120 | grep -o "digest=[0-9a-f]*" >expected &&
	passes 2 --check=0 jacobi 600 120 && grep -f expected out
'

test_expect_success '--tune=never runs the kernel as it is' '
	passes 2 --check=0 --tune=never jacobi 600 120 && reports ".kernels[0].variant == null"
'

ompi_info --parsable --all | grep -q 'built_with_cuda_support:value:true' || test_set_prereq PLAIN_MPI
test_expect_success PLAIN_MPI '--cuda-mpi is refused with an MPI that knows no CUDA' '
	! on 2 --cuda-mpi jacobi && grep "^rhac: .*not CUDA-aware.*drop --cuda-mpi" err
'

test_done
