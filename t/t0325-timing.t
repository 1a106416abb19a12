#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='What auto takes for the time of a launch at home'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"
# shellcheck source=t/lib/failures.sh
. "$RHAC_TEST_SRCDIR/t/lib/failures.sh"

test_expect_success 'a driver that sets a kernel up in its first launch does not make it long' '
	with "mps slow-launch@program" passes 2 --split=auto --check=0 ./mocked once 20000 1 &&
	grep -v "seconds=0\." out && stays_home histories "too short"
'

test_done
