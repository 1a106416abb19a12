#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='Planning for large jobs, and the tools that measure, project and plot it'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

contrib=$RHAC_TEST_SRCDIR/contrib
command -v gnuplot >/dev/null && test_set_prereq GNUPLOT

# A machine on which only the kernels take time, but for what the arguments set.
project() {
	env LAUNCH=0 COPY=0 LATENCY=0 START=0 FILL=0 IN_NODE=1e15 HOST_LINK=1e15 NETWORK=1e15 \
		JACOBI_CARD=0.064 NBODY_CARD=0.064 GPUS=64 "$@" "$contrib/project.sh" "$RHAC_TEST_BUILDDIR" >out &&
		cat out
}

# has RUN CELL...: the first row of that run goes on with these cells.
has() {
	grep -m1 -F "| \`$1\` |" out | grep -F "\` |$(printf ' %s |' "${@:2}")"
}

test_expect_success 'on 1,024 ranks a stencil moves halos, and an all-gather tens of pieces a rank' '
	RUNS=1 "$contrib/scale.sh" "$RHAC_TEST_BUILDDIR" planning >out &&
	cat out &&
	project GPUS=1024 &&
	has "jacobi 16384" 1024 2046 134.1 &&
	has "nbody 540672" 1024 &&
	test "$(grep -m1 nbody out | cut -d"|" -f4)" -lt 40000
'

test_expect_success 'without costs, the speed-up is the number of GPUs' '
	project && has "jacobi 16384" 64 126 8.3 1.000 64.0
'

test_expect_success 'the GPUs of a node share its link' '
	# Two rows of 64 KiB leave a node. In nbody, the other nodes have 7/8 of 8,650,752 bytes.
	project NETWORK=131072e3 &&
	has "jacobi 16384" 64 126 8.3 2.000 32.0 &&
	project NETWORK=7569408e3 &&
	grep -m1 nbody out | grep -F "| 2.000 | 32.0 |"
'

test_expect_success 'an interior hides a short wait for halos' '
	project GPUS=16 LATENCY=1e-3 && has "jacobi 16384" 16 30 2.0 4.000 16.0
'

test_expect_success 'a GPU with too few threads gets no faster' '
	project FILL=512 && grep -m1 nbody out | grep -F "| 8.000 | 8.0 |"
'

test_expect_success 'slices lose what the whole card loses, whatever was measured' '
	project JACOBI_CARD=3e-3 JACOBI_SLICE=16e-3 SMS=128 JACOBI_SHARE=1e-3 JACOBI_MEASURED=5 &&
	has "jacobi 16384 3000" 2.000 6.00 5 +20%
'

test_expect_success 'a bad parameter is named' '
	test_expect_code 1 project NETWORK=25G 2>err && grep "NETWORK must be a number" err &&
	test_expect_code 1 project GPUS=2048 2>err && grep "from 2 to 1024" err
'

test_expect_success 'the loads of the benchmark give right results' '
	RUNS=1 LAUNCHES=1000 ALLOCATIONS=100 KERNELS=1 \
		"$contrib/scale.sh" "$RHAC_TEST_BUILDDIR" memory growth >out &&
	cat out &&
	grep -E "^\| changing( \| [1-9][0-9]*){4} \|$" out &&
	grep "^| 100 allocations |" out
'

test_expect_success GNUPLOT 'the plot names each series, as text' '
	printf "a_b <&> 1 1\r\n\nnbody 8 7.2\na_b <&> 8 4\n" | "$contrib/plot.sh" >plot.svg 2>err &&
	test_must_be_empty err &&
	grep -F "a_b &lt;&amp;>" plot.svg && grep ">nbody<" plot.svg && grep ">ideal<" plot.svg
'

test_expect_success GNUPLOT 'a line that is no point is named' '
	printf "gemm 1 1\ngemm 8 7,6\n" | test_expect_code 1 "$contrib/plot.sh" >plot.svg 2>err &&
	grep "line 2 is not" err && test_must_be_empty plot.svg
'

test_done
