#!/bin/bash
# Sharness evaluates the tests' bodies, and reads test_description.
# shellcheck disable=SC2016,SC2034
test_description='Kernels that the rewriter has made to check their own accesses'

# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

mkdir driver && ln -s "$RHAC_TEST_LIBDIR/cpudev.so" driver/libcuda.so.1

check_table() {
	LD_LIBRARY_PATH=$PWD/driver timeout 60 check-table "$@" >out
}

# Each of 2048 threads adds 7 + 3 + 1 + 1 + 1 to a word that starts as 1.
test_expect_success 'an exact table, own tables and private memory give no miss' '
	check_table && grep -Fx "claimed 0: total 26625" out
'

while read -r entry field miss; do
	test_expect_success "a table with less $field in entry $entry: block $miss" '
		test_expect_code 1 check_table $entry $field && grep -Fx "claimed 1: block $miss" out
	'
done <<-EOF
	0 count 3,0,0 reads 4 bytes at 32760
	0 length 2,0,0 reads 4 bytes at 16384
	1 length 3,0,0 reads 16 bytes at 40048
	2 start 2,0,0 reads 4 bytes at 58192
	2 length 3,0,0 reads 4 bytes at 66380
	3 count 3,0,0 writes 8 bytes at 94576
	3 writable 2,0,0 writes 8 bytes at 86384
	4 length 2,0,0 writes 8 bytes at 86384
	5 writable 2,0,0 writes 4 bytes at 99004
EOF

test_done
