#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='a real job brings rhac.ko up and releases it, in a guest'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/guest.sh
. "$RHAC_TEST_SRCDIR/t/lib/guest.sh"

skip_all=$(guest_obstacle)
command -v slurmd >/dev/null || skip_all="slurmd is not installed"
[ -n "${RHAC_TEST_SLOW:-}" ] || skip_all="it takes minutes: set RHAC_TEST_SLOW=1"
[ -z "$skip_all" ] || test_done
export RHAC_TEST_SRCDIR RHAC_TEST_PREFIX RHAC_TEST_PLUGINDIR

test_expect_success 'the job loads the module, and leaves it free to unload' '
	GUEST_SECONDS=900 GUEST_MEMORY=2048 guest_run "$RHAC_TEST_SRCDIR/t/t0700/srun.sh"
'

test_expect_success 'the daemon held a grant for that job and its user' '
	read -r _ job _ uid <job.out &&
	test "$uid" != 0 &&
	grep -x "rhac-job:.$job" job.out &&
	grep -x "rhac-uid:.$uid" job.out &&
	grep -x "rhac-quota:.[1-9][0-9]*" job.out
'

test_done
