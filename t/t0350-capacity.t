#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='Data that does not fit on one GPU'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

digest() {
	sed -n 's/^ok .*digest=\([0-9a-f]*\).*/\1/p' out
}

# Each grid has 144 MiB.
test_expect_success 'jacobi with grids of three times the cap gives the digest of one rank' '
	passes 1 jacobi 6144 3 && gives "$(digest)" 8 --split=auto --memory=48M jacobi 6144 3 && all_split
'

test_expect_success 'loops that stride over an array of 52 MiB need only their part on each rank' '
	passes 4 --split=auto --memory=20M strides large && all_split
'

for staged in 0 1; do
	test_expect_success "ranks give up some arrays for others ($staged)" '
		passes 4 --staged=$staged --memory=16M unified large-in-turns && all_split &&
		reports ".bytes.with_host > 0"
	'
done

test_expect_success 'copies that are held elsewhere go before any that the host must take' '
	passes 2 --memory=32M unified replicas && reports ".bytes.with_host == 0"
'

for options in "--split=always" "--split=auto" "--split=always --staged"; do
	test_expect_success "data overflow into host memory for a kernel that may touch everything ($options)" '
		passes 4 $options --memory=32M unified overflow &&
		test "$(grep -c "^rhac: .* needs more data than fit one GPU, so [0-9]* MiB .* host memory" err)" = 1 &&
		reports ".kernels[] | select(.name | startswith(\"bump(\")) | .split_launches >= 2"
	'
done

# The arrays have 100 MiB, and 20 MiB of them are summed.
test_expect_success 'a kernel with a footprint needs room at home for only that' '
	passes 4 --memory=40M cub-sums large 2 && ! grep "host memory" err
'

test_expect_success 'and what does not fit of it overflows' '
	passes 8 --memory=16M cub-sums large 2 && grep "^rhac: .* needs more data than fit one GPU" err
'

export RHAC_TEST_NO_HOST_BACKING=1

test_expect_success 'where the driver cannot do that, nothing makes room for such a kernel' '
	passes 2 --memory=32M unified crowded
'

test_expect_success 'all that cudaMemGetInfo offers can be allocated, and no more' '
	passes 4 --memory=32M unified room && grep -x total=128 out
'

test_expect_success 'a kernel that needs it all on one GPU is named, with the sizes' '
	grep "^rhac: out of memory: kernel bump_at_home.*loaded from memory.* needs 1[0-9][0-9] MiB on rank 0.* 32 MiB" err
'

test_expect_success 'once such a kernel has run, only one GPU is offered' 'grep -x then=32 out'

test_expect_success 'a share that exceeds the cap is out of memory' '
	test_expect_code 2 on 8 --memory=16M jacobi 3800 2 && grep "check.h.*out of memory" err &&
	grep "^rhac: out of memory: kernel sweep.* needs [0-9]* MiB on rank [0-9], which has a cap of 16" err
'

test_done
