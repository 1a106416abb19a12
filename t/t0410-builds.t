#!/bin/bash
# Sharness evaluates the tests' bodies, and reads test_description.
# shellcheck disable=SC2016,SC2034
test_description='Programs are split however they were built'

# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

on_ranks() {
	timeout 120 rhac run -n 3 --split=always --check --report=report.json -- "$@" >out
}

# splits LAUNCHES COMMAND...: the command checks its own answer, and all its launches are split.
splits() {
	local launches=$1
	shift
	on_ranks "$@" && grep '^ok ' out && jq -c '.kernels[]' report.json &&
		jq -e --argjson n "$launches" \
			'[.kernels | map(.launches), map(.split_launches) | add] == [$n, $n]' report.json
}

while read -r build how; do
	test_expect_success "two files built with $how" 'splits 5 build-$build'
done <<-EOF
	default no options
	rdc -rdc=true
	rdc_ptx -rdc=true and PTX alone
	debug -G
	rdc_debug -rdc=true and -G
	lineinfo -lineinfo
	architectures several architectures
	per_thread --default-stream per-thread
	library one in a shared library
EOF

test_expect_success 'rhac mapa follows calls and variables into other files' '
	rhac mapa --json "$RHAC_TEST_PROGRAMS/build-rdc" >mapa.json &&
	jq -e "[.kernels[].reason] == [null, null, null, null]" mapa.json
'

# The CPU device runs the PTX, but RHAC decides as it does on a GPU, which runs the cubin.
for build in skew rdc_skew; do
	test_expect_success "$build: PTX that the cubin was not made from is not split" '
		on_ranks build-$build && grep "^ok " out && jq ".kernels[].reason" report.json | uniq >reasons &&
		jq -e ".kernels | (map(.launches) | add) == 5 and all(.split_launches == 0)" report.json &&
		test "$(wc -l <reasons)" = 1 &&
		grep "not made from the PTX.*: add -gencode arch=compute_90,code=compute_90\"" reasons
	'
	test_expect_success "$build: rhac mapa says the same, for that GPU only" '
		for gpu in --json --gpu={sm_90,90,9.0,H100,gh200,sm_90a}; do
			rhac mapa --json $gpu "$RHAC_TEST_PROGRAMS/build-$build" >mapa.json &&
			jq -e ".gpu == \"sm_90\"" mapa.json &&
			jq ".kernels[].reason" mapa.json | uniq | test_cmp reasons - || return 1
		done &&
		rhac mapa --json --gpu=A100 "$RHAC_TEST_PROGRAMS/build-$build" >mapa.json &&
		jq -e ".gpu == \"sm_80\" and ([.kernels[].reason] | length >= 4 and all(. == null))" mapa.json
	'
done

test_expect_success 'rhac mapa says which GPU it has assumed, and knows which ones run no code' '
	rhac mapa "$RHAC_TEST_PROGRAMS/build-skew" >text && grep "^0 of . kernels can be split" text &&
	grep -x "  change: add -gencode arch=compute_90,code=compute_90" text &&
	grep "^This is for an sm_90 GPU.*--gpu" text &&
	rhac mapa --gpu=V100 "$RHAC_TEST_PROGRAMS/build-skew" >text && ! grep -e --gpu text &&
	grep -x "  change: add -gencode arch=compute_70,code=compute_70" text &&
	rhac mapa --gpu=L40 "$RHAC_TEST_PROGRAMS/mapa-jacobi.ptx" | grep "why: its PTX is for sm_90" &&
	for gpu in 9 sm_ sm_90x 9.0.1 Z100; do
		test_expect_code 1 rhac mapa --gpu=$gpu "$RHAC_TEST_PROGRAMS/build-skew" 2>err &&
		grep "^rhac: --gpu takes .* not $gpu\$" err || return 1
	done
'

# A step writes 5 MiB, and sums 1 MiB of them.
test_expect_success "CUB's sum without PTX fetches only its input, and keeps its reason" '
	on_ranks cub-sums plain 4 && grep "^ok " out &&
	jq -e ".bytes.between_ranks <= 4 * 1048576" report.json &&
	jq -e "[.kernels[] | select(.name | contains(\"DeviceReduce\"))] | length == 2 and
		all(.split_launches == 0 and (.reason | contains(\"not made from the PTX\")))" report.json
'

test_expect_success "with an operator of the program's own, it fetches everything" '
	on_ranks cub-sums looked-up 4 && grep "^ok " out &&
	jq -e ".bytes.between_ranks >= 4 * 3 * 1048576" report.json
'

test_expect_success 'with CUDA_FORCE_PTX_JIT, the PTX is what runs' '
	splits 5 env CUDA_FORCE_PTX_JIT=1 build-skew
'

# A GPU runs such a program at home. The CPU device has nothing to run.
test_expect_success 'a program without PTX is told what to add' '
	advice="no PTX in the binary: add -gencode arch=compute_90,code=compute_90" &&
	test_expect_code 2 on_ranks build-no_ptx 2>err && grep "^rhac: .*$advice" err
'

for way in module file library; do
	test_expect_success "PTX that the driver API loads as a $way" 'splits 1 loader $way'
done

cuda_libdir=$(dirname "$CUDA_STUB")/..
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$cuda_libdir
compgen -G "$cuda_libdir/libnvrtc.so.*" >/dev/null && test_set_prereq LIBNVRTC

test_expect_success LIBNVRTC 'a kernel that NVRTC compiles' 'splits 1 loader nvrtc'

test_done
