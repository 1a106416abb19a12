#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='Peers that keep in order by a kernel that polls, as they do on GPUs'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

export RHAC_TEST_POLLING=1

test_expect_success 'the kernel copies only after its wait, and ends when a process dies' '
	passes 1 handshake
'

while read -r workload digest what; do
	test_expect_success "$workload, with $what" '
		gives $digest 4 $workload </dev/null && all_split
	'
done <<-EOF
	jacobi 0002e7d51aed7cb1 halos
	nbody 3081499c9d02025d bytes that all ranks need
	montecarlo 21a20fc4143402ee merges
	faces 28e13232ff5b1c19 columns and downloads
EOF

test_done
