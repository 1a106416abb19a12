#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='Programs with whole time steps give the digests of one GPU

Besides one large kernel, their steps hold copies, memsets, allocations, small kernels and
results that the host reads. One job runs all of them in turn.'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

# These are from native runs on an H100.
cat >expected <<-EOF
	ok copyback digest=190054e45b1a1afb
	ok scratch digest=25d547e9fd83f8f2
	ok logbook digest=b4657599e5c48804
	ok faces digest=28e13232ff5b1c19
	ok once digest=46660f7e184fc8f4
	ok wavefront digest=e63126f6bfe2942c
	ok residual digest=25d547e9fd83f8f2
	ok domain digest=25d547e9fd83f8f2
	ok lastblock digest=04edcf4492354b81
	ok cells digest=8554045b80994f70
	ok mesh digest=a21a69d6e5b09b47
	ok streams digest=f37099fc80d21ea8
	ok rays digest=c45c4184e263e49d
	ok replay digest=25d547e9fd83f8f2
EOF
mapfile -t programs < <(cut -d' ' -f2 expected)

# all_give_their_digests RANKS [OPTION...]
all_give_their_digests() {
	on "$@" -- sh -ec 'for program; do "$program"; done' sh "${programs[@]}" &&
		cut -d' ' -f1-3 out >actual && test_cmp expected actual && test_must_be_empty err
}

test_expect_success 'on 1 rank' '
	all_give_their_digests 1 && test "$(moved)" = 0
'

test_expect_success 'on 4 ranks, split whenever that is safe' '
	all_give_their_digests 4 &&
	for kernel in "step(float const*, float*, int" "update(" "histories(" "nodes(" "elements(" "work(" "bin(" "advance(int4" \
		"project("; do
		reports "[.kernels[] | select(.name | startswith(\"$kernel\"))] |
			length > 0 and all(.split_launches == .launches)" || return 1
	done
'

test_expect_success 'on 2 ranks, split when that pays' '
	all_give_their_digests 2 --split=auto
'

# Between 4 ranks, a cube of 64 floats a side has 6 halo planes.
halos=$((6 * 64 * 64 * 4))

while read -r program times operations; do
	test_expect_success "a steady step of $program moves at most $times times its halos, with no new plan" '
		passes 4 $program 64 12 && all_split && few=$(moved) &&
		passes 4 $program 64 24 &&
		reports ".step | .repeats >= 23 and .plans == 0 and .bytes > 0 and .bytes <= $times * $halos and
			([.by_allocation[].bytes] | add) == .bytes and
			[.operations | .launches, .copies, .allocations] == $operations" &&
		reports "(.bytes.between_ranks - $few) / 12 <= $times * $halos"
	' </dev/null
done <<-EOF
	copyback 1.1 [1,2,0]
	scratch 1.1 [1,0,2]
	logbook 1.1 [1,0,0]
	faces 2 [11,2,0]
EOF

# It has 20 blocks, and a sum of 4 bytes for each.
test_expect_success 'lastblock is split, and only its partial sums move' '
	test "$(step_bytes 4 lastblock 5000)" -le $((20 * 4)) && all_split
'

test_expect_success 'only a result that the host reads costs a round trip' '
	passes 4 scratch 64 12 && reports ".step.round_trips == 0" &&
	passes 4 faces 64 12 && reports ".step.round_trips == 1"
'

test_expect_success 'fresh bytes are not shipped, and copies and memsets run where the bytes are' '
	passes 4 rows in-place && all_split && test "$(moved)" -le 12 &&
	passes 4 --staged rows in-place && test "$(moved)" -le 12
'

# The array has 2,048,000 bytes, and three quarters of them are spread once.
test_expect_success 'many small copies go to the owners, and leave the array where it is' '
	passes 4 rows patches && all_split && test "$(moved)" = $(((2048000 + 2000 * 12) * 3 / 4))
'

test_expect_success 'launches on the slices of one array share their plans' '
	passes 4 --debug rows batch && all_split &&
	test "$(grep -c "a new plan for kernel" err)" -lt 100
'

test_expect_success 'each of the arrays in one allocation is spread over all ranks' '
	passes 4 rows arena && all_split && reports ".kernels | all(.one_rank_launches == 0)"
'

test_expect_success 'many arrays in one allocation stay spread, so that only the result moves' '
	passes 4 rows layers && all_split && test "$(moved)" = 4
'

test_expect_success 'while a program sets up, its kernels are compiled once each, and not by rank 0' '
	rm -f err && await_precompiled 3 |
		RHAC_TEST_CODE_CACHE=1 passes 3 --split=auto --debug --cache="$PWD/fresh" rows slow-start &&
	test "$(grep -c "rank [12] compiles a kernel ahead" err)" = 3
'

test_expect_success 'a later job reads their profiles meanwhile, and finds the same' '
	jq "[.kernels[].name]" report.json >first &&
	passes 3 --split=auto --debug --cache="$PWD/fresh" rows slow-start </dev/null &&
	test "$(grep -c "is read ahead" err)" = 3 && jq "[.kernels[].name]" report.json | test_cmp first - &&
	RHAC_TEST_POLICY_SEED=1 passes 3 --split=auto --debug --cache="$PWD/fresh" rows layers &&
	grep -q "is read ahead" err && reports "[.kernels[].split_launches] | add > 0"
'

test_expect_success 'ranks that share the compiling all get their kernels' '
	RHAC_TEST_CODE_CACHE=1 RHAC_TEST_POLICY_SEED=1 passes 3 --split=auto copyback 64 60 &&
	reports ".kernels | all(.split_launches > 0)"
'

test_expect_success 'under auto the step is found, and timed at home' '
	passes 2 --split=auto --check=0 copyback 96 12 &&
	reports ".step | .operations.launches == 1 and .operations.copies == 2 and .seconds.home > 0"
'

test_done
