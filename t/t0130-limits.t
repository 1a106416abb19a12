#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='rhac-mapa on files that are odd, or far too large in some way'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

PATH=$RHAC_TEST_BUILDDIR/src/mapa:$PATH
jacobi=$RHAC_TEST_PROGRAMS/mapa-jacobi.ptx
header='.version 8.0 .target sm_90 .address_size 64'

# repeat COUNT TEXT: lines in which each # is the line's number.
repeat() {
	seq "$1" | sed "s/.*/${2//\#/\&}/"
}

# says PATTERN FILE
says() {
	rhac-mapa "$2" >out 2>&1
	[ $? -le 1 ] && grep "$1" out
}

# reason PATTERN FILE
reason() {
	rhac-mapa --json "$2" | jq -r '.kernels[0].reason' | grep "$1"
}

# poke FILE OFFSET FOUR_BYTES
poke() {
	{ head -c "$2" "$1" && printf %b "$3" && tail -c +$(($2 + 5)) "$1"; } >poked && mv poked "$1"
}

test_expect_success 'PTX reads the same with CRLF, a byte order mark, or a NUL at its end' '
	{ printf "\357\273\277" && sed "s/\$/\r/" "$jacobi"; } >windows.ptx &&
	{ cat "$jacobi" && printf "\0"; } >dumped.ptx &&
	rhac-mapa --json "$jacobi" >expected &&
	rhac-mapa --json windows.ptx | test_cmp expected - &&
	rhac-mapa --json dumped.ptx | test_cmp expected - &&
	rhac-mapa --prepare=_Z5sweepPKfPfi <"$jacobi" >expected &&
	rhac-mapa --prepare=_Z5sweepPKfPfi <windows.ptx | test_cmp expected -
'

test_expect_success 'other encodings and line ends are named' '
	iconv -t UTF-16 "$jacobi" >wide.ptx && says "wide.ptx: .*UTF-16" wide.ptx &&
	tr "\n" "\r" <"$jacobi" >old.ptx && says "old.ptx: .*CR alone" old.ptx
'

test_expect_success 'a file that is cut short anywhere is said to be' '
	for size in 5 40 100 10000; do
		head -c $size "$RHAC_TEST_PROGRAMS/jacobi" >part && says "^rhac: part: .*cut short" part || return 1
	done &&
	for size in 4 15 16 100 1000; do
		head -c $size "$RHAC_TEST_PROGRAMS/fatbin-many" >part && says "^rhac: part: .*cut short" part || return 1
	done
'

test_expect_success 'sizes past the limits are refused before anything is decompressed' '
	cp "$RHAC_TEST_PROGRAMS/fatbin-lz4" bomb &&
	poke bomb 72 "\001\0\0\100" && says "longer than 1073741824 bytes" bomb &&
	poke bomb 72 "\0\0\0\100" && for i in $(seq 17); do cat bomb; done >bombs &&
	says "more than 16 GiB of PTX" bombs
'

test_expect_success 'a fault that swallows later statements ends the parse' '
	{ echo "$header" && repeat 20000 ".func ( ;" && echo ") f;"; } >open.ptx &&
	says "PTX line 2: expected .)., not" open.ptx &&
	{ echo "$header" && repeat 20000 ".entry k#(.param .attribute( ;"; } >open.ptx &&
	says "^rhac: open.ptx: PTX line" open.ptx
'

test_expect_success 'a few values cannot stand for gigabytes' '
	echo "$header .global .u8 a[2][500000000] = {{}, {1}};
		.entry k() { .reg .u64 %a; mov.u64 %a, a; }" >gaps.ptx &&
	reason "bytes of gaps between initial values" gaps.ptx
'

test_expect_success 'branches may span only so much' '
	for count in 1000 10000; do
		{ echo "$header .entry k(.param .u32 n) { .reg .u32 %n; .reg .pred %p; ld.param.u32 %n, [n];" &&
			repeat $count "setp.lt.u32 %p, %n, #; @%p bra end;" && echo "end: ret; }"; } >$count.ptx
	done &&
	reason "^null$" 1000.ptx &&
	reason "^is too large to analyse: its branches" 10000.ptx
'

test_expect_success 'a kernel may use only so many variables' '
	{ echo "$header" && repeat 16385 ".global .u32 v#;" && echo ".entry k() {" &&
		repeat 16385 "st.global.u32 [v#], 0;" && echo "}"; } >many.ptx &&
	reason "^uses over 16384 variables" many.ptx
'

test_done
