#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='Loops that stride over an array, lists of elements and slots from atomics are split in stages

RHAC_TEST_FIRST_SEED and RHAC_TEST_SEEDS lengthen the run of random kernels, as in t0420.'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

first=${RHAC_TEST_FIRST_SEED:-1}
seeds=${RHAC_TEST_SEEDS:-20}

# kernel NAME CONDITION: it holds for the report's kernels whose names contain NAME.
kernel() {
	reports "[.kernels[] | select(.name | contains(\"$1\"))] | length > 0 and all($2)"
}

test_expect_success 'MAPA offers stages for these kernels, and for none of the near misses' '
	rhac mapa --json "$RHAC_TEST_PROGRAMS/stages" |
		jq -r ".kernels[] | select(.profile.schemes) |
			\"\(.name | sub(\"[(].*\"; \"\")) \(.profile.schemes | map(.kind) | unique[])\"" | sort >actual &&
	cat >expected <<-EOF &&
		dot loop
		list_by_block slots
		list_by_marks slots
		list_by_variable slots
		log_sum loop
		void reduce<Extremes> loop
	EOF
	test_cmp expected actual
'

test_expect_success 'rhac mapa says so' '
	rhac mapa "$RHAC_TEST_PROGRAMS/stages" >out &&
	grep "^list_by_block(.*: can be split in stages$" out &&
	grep "^list_by_chain(.*: stays on one GPU$" out
'

# The two arrays have 1 MiB, and the accumulators of 4 parts have 16 KiB.
test_expect_success 'a dot product follows the owners, and only its accumulators move' '
	passes 4 stages dot && all_split && kernel dot .regroups_sums &&
	reports ".step.bytes > 0 and .step.bytes <= 16384"
'

test_expect_success 'a footprint may reach the scratch, which the program knows nothing of' '
	passes 2 stages beside && all_split && kernel dot .regroups_sums
'

test_expect_success 'stages that have become outdated while their launch ran at home are placed anew' '
	passes 2 stages returns && kernel dot ".regroups_sums and .split_launches == 2"
'

test_expect_success '--exact-sums splits its blocks instead' '
	passes 4 --exact-sums stages dot && all_split && kernel dot ".regroups_sums | not" &&
	reports ".step.bytes > 500000"
'

test_expect_success 'a minimum and a maximum are exact, with NaNs too, and so need no regrouping' '
	passes 3 --exact-sums --tune=always stages extremes && all_split && reports ".step.bytes <= 32768"
'

test_expect_success 'stages take advancing arguments, constants, textures and pinned memory' '
	passes 3 stages log && all_split && reports ".step.bytes <= 16384"
'

test_expect_success 'loops that do more than accumulate are split by blocks' '
	passes 3 stages unfoldable && all_split && reports ".bytes.between_ranks > 6 * 150000"
'

# The arrays have 264,000 bytes, and a row 2,400. Four ranks have three borders.
test_expect_success 'a stencil that strides over the grid moves only its halos' '
	passes 4 strides stencil && all_split && reports ".step.bytes == 6 * 2400" &&
	kernel smooth ".regroups_sums | not"
'

test_expect_success 'so does one that also sums, but for its accumulators' '
	passes 4 --tune=always strides fused && all_split && reports ".step.bytes <= 6 * 2400 + 8192"
'

test_expect_success 'and a sparse product, whose loop the compiler has made twice' '
	passes 4 strides sparse && all_split && reports ".step.bytes <= 8 * 2400"
'

test_expect_success 'a reduction follows the owners of fields in one array, past ghost cells' '
	passes 4 strides fields && all_split && reports ".step.bytes <= 8192"
'

test_expect_success 'the last block has no run of its own to sum, and no accumulator moves far' '
	passes 4 --debug strides runs && all_split && grep "runs in stages (loop_last_block)" err &&
	reports ".step.bytes <= 2048"
'

test_expect_success 'iterations that depend on each other through memory stay in their order' '
	rhac mapa --json "$RHAC_TEST_PROGRAMS/strides" |
		jq -e "[.kernels[] | select(.name | contains(\"dependent\")).profile.schemes[0]] | length == 4 and all" &&
	passes 4 --debug strides dependent && all_split && ! grep "in stages" err
'

# A row has 1,024 bytes.
test_expect_success 'threads go to the owners of the elements that a list gives them' '
	passes 4 regions neighbours && all_split && reports ".step.bytes <= 4 * 1024" &&
	passes 2 --tune=always regions neighbours && reports ".step.bytes <= 2 * 1024"
'

test_expect_success 'unless they rewrite the list, store before they read it, or need each other' '
	rhac mapa --json "$RHAC_TEST_PROGRAMS/regions" |
		jq -r ".kernels[] | select(.profile.schemes).name | sub(\"[(].*\"; \"\")" | sort >actual &&
	printf "void update<%s>\n" Neighbours RewritesList >expected && test_cmp expected actual &&
	passes 4 --debug regions entangled && all_split && ! grep "in stages" err
'

test_expect_success 'slots are taken once each, from a variable and by whole blocks' '
	passes 4 --staged stages slots && all_split
'

test_expect_success 'kernels whose counts would be wrong stay whole' '
	passes 3 stages uncountable &&
	kernel list_by ".split_launches == 0 and (.reason | startswith(\"uses the result of an atomic\"))"
'

test_expect_success 'under auto the results are the same' '
	for case in "stages dot" "stages slots" "strides sparse" "strides runs" "regions neighbours"; do
		RHAC_TEST_POLICY_SEED=3 passes 2 --split=auto $case || return 1
	done
'

test_expect_success 'the assembler takes the stages' '
	for program in stages strides regions; do rhac mapa --json "$RHAC_TEST_PROGRAMS/$program"; done |
		jq -r "[.kernels[].profile.schemes[]?.stages[].ptx] | .[] + \"\f\"" >stages.ptx &&
	csplit -s -z --suppress-matched stages.ptx "/$(printf "\f")/" "{*}" && test -f xx30 &&
	for file in xx*; do
		LD_PRELOAD= "$(dirname "${REAL_NVCC:-$NVCC}")/ptxas" -O0 -arch=sm_90 -o /dev/null $file || return 1
	done
'

test_expect_success "$seeds seeds of random kernels from $first give the results of one rank" '
	random() { timeout $((60 + 10 * seeds)) rhac run "$@" -- random-kernels --stages $first $seeds; } &&
	random -n 1 --split=never >expected && test "$(wc -l <expected)" = $seeds &&
	random -n 4 --split=always --check --debug >actual 2>log &&
	test_cmp expected actual &&
	for scheme in loop map loop_last_block slots filter; do grep -c "runs in stages ($scheme)" log || return 1; done
'

test_done
