#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='rhac.ko, in a guest'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/guest.sh
. "$RHAC_TEST_SRCDIR/t/lib/guest.sh"

skip_all=$(guest_obstacle)
[ -z "$skip_all" ] || test_done
export RHAC_TEST_BUILDDIR

passed() {
	cat "$1.out" && test -e "$1.ok"
}

# A step that ran no tests has not passed them.
passed_tests() {
	passed "$1" && grep -q '^ok' "$1.out" && ! grep -q '^not ok' "$1.out"
}

test_expect_success "Linux $(guest_release) boots and runs the steps" '
	GUEST_SECONDS=600 guest_run "$RHAC_TEST_SRCDIR/t/t0700/steps.sh"
'

test_expect_success 'the module loads, with a device for root alone' 'passed load'
test_expect_success 'it checks users, quotas and arguments' 'passed_tests device'
test_expect_success 'it passes the tests of the pager' 'passed_tests module'
test_expect_success 'so does the userfaultfd of that kernel' 'passed_tests userfaultfd'
test_expect_success 'the managed workload runs through it, split over 2 ranks' '
	passed workload && grep "^ok managed digest=82588f455d910562" workload.out &&
	jq -e ".managed.paging == \"module\" and .managed.faults > 0 and
		.kernels[0].split_launches == 4" workload.json
'
test_expect_success 'it unloads once nothing holds it' 'passed unload'
test_expect_success 'it is loaded, used and unloaded 100 times' 'passed cycles'

# The module is unsigned, the root is an overlay, and a slow host makes the guest complain about time.
test_expect_success 'the log of the kernel is clean' '
	test -f guest.dmesg &&
	! grep -v -E "taint|clocksource|tsc:|hrtimer:|sched:|random:|hogged CPU|evm: overlay" guest.dmesg
'

test_done
