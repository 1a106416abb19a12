#!/usr/bin/env bash
# shellcheck disable=SC2016,SC2034
test_description='rhac-mapa on what nvcc makes'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

PATH=$RHAC_TEST_BUILDDIR/src/mapa:$PATH
kernels=$RHAC_TEST_SRCDIR/t/t0100/kernels.cu
jacobi=$RHAC_TEST_PROGRAMS/mapa-jacobi.ptx

# reason_of KERNEL REPORT
reason_of() {
    jq -r --arg symbol "$1" '.kernels[] | select(.symbol == $symbol) | .reason' "$2"
}

# check_reasons REPORT [located]: the marked kernels stay home for their reasons, and no others do.
check_reasons() {
    local line kernel text
    grep -n '// home: ' "$kernels" | sed 's|:.*// home:||; s|: | |' >marks
    while read -r line kernel text; do
        reason_of "$kernel" "$1" | grep "^$text.* at ${2:+.*kernels.cu:$line\\b}" || return 1
    done <marks
    test "$(jq '[.kernels[] | select(.reason)] | length' "$1")" = "$(wc -l <marks)" &&
        test "$(jq '[.kernels[] | select(.reason == null)] | length' "$1")" = 10
}

# refuses PATTERN ARGUMENTS...
refuses() {
    local pattern=$1
    shift
    test_expect_code 1 rhac-mapa "$@" >out 2>err &&
        test_must_be_empty out && test "$(wc -l <err)" = 1 && grep "^rhac: .*$pattern" err
}

test_expect_success 'the affine, indirect and atomic workloads can be split' '
    for workload in jacobi gemm nbody triad spmv bfs montecarlo; do
        rhac-mapa --json "$RHAC_TEST_PROGRAMS/$workload" >report &&
            jq -e ".format == 1 and [.kernels[].reason] == [null]" report || return 1
    done
'

test_expect_success 'with -lineinfo, each reason names its line' '
    "$NVCC" -arch=sm_90 -lineinfo -cudart shared -o program "$kernels" &&
    rhac-mapa --json program >report &&
    check_reasons report located
'

test_expect_success 'a -G build gets the same answers' '
    "$NVCC" -arch=sm_90 -G -ptx -o debug.ptx "$kernels" &&
    rhac-mapa --json debug.ptx >report &&
    check_reasons report
'

test_expect_success 'the text has demangled names, accesses and reasons' '
    rhac-mapa program >text &&
    index="blockIdx.x*blockDim.x + threadIdx.x" &&
    cat >expected <<-EOF &&
	void physics::axpy<double>(double, double const*, double*, int): can be split
	  kernels.cu:N: read 8 bytes at arg1 + 8*($index) if $index < arg3
	  kernels.cu:N: write 8 bytes at arg2 + 8*($index) if $index < arg3
	EOF
    grep -A2 axpy text | sed "s/cu:[0-9]*/cu:N/" >actual &&
    test_cmp expected actual &&
    grep -x "f: can be split" text &&
    grep "^times: stays on one GPU: reads the GPU.s clock at .*: time it with events instead$" text &&
    grep ": atomic smin of 4 bytes at &total$" text
'

test_expect_success 'the text has loops' '
    rhac-mapa "$RHAC_TEST_PROGRAMS/gemm" >text &&
    grep -F "+ 64*k0 for each k0 if" text &&
    grep -Fx "  k0 counts from 0, and the loop repeats while 16*k0 + 16 < arg3" text
'

test_expect_success 'a file name that is not plain text stays text' '
    printf ".file 1 \"a\033[2J\377.cu\"\n" >tail &&
    sed "s/^\tret;/.loc 1 5 1\nmembar.gl; ret;/" "$jacobi" | cat - tail >odd.ptx &&
    rhac-mapa odd.ptx >text &&
    grep -F "at a?[2J?.cu:5" text
'

test_expect_success '--prepare gives a profile, and PTX that ptxas takes' '
    rhac-mapa --prepare=_Z5sweepPKfPfi <"$jacobi" >prepared &&
    jq -e ".format == 1 and .profile.reason == null and
        [.profile.accesses[].kind] == [\"read\", \"read\", \"read\", \"read\", \"write\"]" prepared &&
    jq -r .ptx prepared >box.ptx &&
    "$NVCC" -arch=sm_90 -cubin -o box.cubin box.ptx
'

test_expect_success '--prepare lists variables and printf, and --check instruments' '
    rhac-mapa --prepare=variables <debug.ptx >prepared &&
    jq -e ".profile.prints == false and ([.profile.variables[].symbol] | sort) ==
        [\"_ZZ9variablesE5steps\", \"scale\", \"total\"]" prepared &&
    jq -r .ptx prepared >box.ptx &&
    grep "const.*u64 total" box.ptx &&
    rhac-mapa --prepare=variables --check <debug.ptx | jq -r .ptx >checked.ptx &&
    ! cmp box.ptx checked.ptx &&
    "$NVCC" -arch=sm_90 -cubin -o box.cubin checked.ptx &&
    rhac-mapa --prepare=prints <debug.ptx | jq -e ".profile.prints and .profile.variables == []"
'

test_expect_success '--prepare answers with a reason, and status 0, where a kernel stays home' '
    rhac-mapa --prepare=appends <debug.ptx >answers &&
    rhac-mapa --prepare=absent <debug.ptx >>answers &&
    head -c 900 "$jacobi" | rhac-mapa --prepare=_Z5sweepPKfPfi >>answers &&
    rhac-mapa --prepare=k </dev/null >>answers &&
    jq -es "length == 4 and all(.ptx == null and (.profile.reason | length > 0))" answers
'

test_expect_success 'a missing, empty or truncated file is refused' '
    refuses "absent.*No such file" absent &&
    : >empty && refuses "empty.*empty" empty &&
    head -c 5000 program >short && refuses "short: .*cut short" short &&
    head -c 900 "$jacobi" >short.ptx && refuses "short.ptx.*line" short.ptx
'

test_expect_success 'a file without PTX is refused, with the remedy' '
    "$NVCC" -gencode arch=compute_90,code=sm_90 -c -o bare.o "$RHAC_TEST_SRCDIR/t/workloads/triad.cu" &&
    refuses "no PTX.*-gencode" bare.o
'

test_expect_success 'bad usage is refused, and --help explains' '
    refuses "give one" &&
    refuses "give one" program program &&
    refuses "bad option --jsno" --jsno program &&
    refuses "bad option -x" -x program &&
    refuses "--prepare needs a value" --prepare &&
    refuses "--check needs --prepare" --check program &&
    refuses "takes no file" --prepare=f program &&
    rhac-mapa --help | grep "^Usage: rhac mapa"
'

test_expect_success 'a failed write is an error' '
    test_expect_code 1 rhac-mapa program >/dev/full 2>err &&
    grep "^rhac: cannot write" err
'

test_done
