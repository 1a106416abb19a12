#!/bin/bash
# Sharness evaluates the tests' bodies, and reads test_description.
# shellcheck disable=SC2016,SC2034
test_description='Interiors run beside the transfers of earlier launches, and change no result'

# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

# The CPU device is too slow for boxes that are worth cutting, or for transfers that need hiding.
export RHAC_TEST_EAGER=1

has_overlap_of() {
	grep -q "as launch $1 of their overlap" err
}

test_expect_success 'random steps, with each launch checked and counted once' '
	passes 3 --staged --debug overlaps >/dev/null && has_overlap_of 4 && all_split
'

test_expect_success 'margins run a variant only with the constants that it was made for' '
	passes 2 --staged --debug --check=0 --tune=always overlaps 6 256 64 1 >/dev/null && has_overlap_of 3
'

test_expect_success 'under auto the seven launches of faces share one exchange of halos' '
	rhac run -n 1 faces 96 200 | grep -o "digest=[0-9a-f]*" >expected &&
	passes 3 --staged --debug --check=0 --split=auto faces 96 200 >/dev/null &&
	grep -f expected out && has_overlap_of 7
'

# Without its indices, the gather of this program may read anything.
test_expect_success 'a gather waits for the columns that it fetches' '
	rhac run -n 1 random-programs 210569 1 >expected &&
	on 2 --staged random-programs 210569 1 >/dev/null && test_cmp expected out
'

test_expect_success 'direct copies need no overlap' '
	passes 3 --debug overlaps 2 >/dev/null && ! has_overlap_of 2
'

test_done
