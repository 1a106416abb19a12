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
