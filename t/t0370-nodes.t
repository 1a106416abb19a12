#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='auto goes from the ranks of one node to those of all

RHAC_TEST_FIRST_SEED and RHAC_TEST_SEEDS choose the random programs, as in t0440. A job on the
cluster may take two minutes, which is enough for a few hundred.'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"
# shellcheck source=t/lib/failures.sh
. "$RHAC_TEST_SRCDIR/t/lib/failures.sh"

# On a busy machine links take milliseconds and more ranks are slower, so auto would rightly stay
# with fewer, or at home.
export RHAC_TEST_EAGER=1

widens() {
	rhac run -n 1 "$@" | grep -o 'digest=[0-9a-f]*' >expected &&
		srun --rhac=4 --rhac-report=report.json "$@" >out && grep -f expected out &&
		jq -e '[.traffic.pairs[][1]] | unique == [0, 1, 2, 3]' report.json
}

test_expect_success 'start two nodes' 'start_cluster NODES=2'
test_expect_success 'doctor tries each class of link' '
	srun --rhac=4 rhac doctor >out && grep "^ok    direct  *4 trials" out &&
	grep "^ok    network  *2 trials" out
'
test_expect_success 'a stand-in for NCCL gets the links on which it is faster' '
	cp "$RHAC_TEST_PROGRAMS/mock-nccl.so" driver/libnccl.so.2 &&
	submit env "${MOCKED[@]}" MOCK="own-gpu@1 own-gpu@2 own-gpu@3 slow-host" \
		srun --rhac=4 --rhac-split=always --rhac-report=report.json \
		sh -c "rhac doctor && ./mocked jacobi" >out 2>err && test_must_be_empty err &&
	grep "^ok    network  *2 trials between nodes, over NCCL" out && grep "^ok jacobi" out &&
	jq -e ".kernels[0] | .split_launches == .launches" report.json
'
test_expect_success 'remembered launches are cut anew' 'widens nbody 3000 30'
test_expect_success 'so are those that rely on inspected indices' 'widens spmv 200000 150'
test_expect_success 'launches run beside halos and uploads that cross the network' '
	srun --rhac=4 --rhac-split=always --rhac-check --rhac-debug overlaps 12 256 64 2 >out 2>err &&
	grep "^ok overlaps" out && grep -q "as launch 4 of their overlap" err &&
	grep "rank [01] began [0-9]* operations while an upload was leaving" err
'
test_expect_success 'so do those of a step whose face goes through the host' 'widens faces 96 200'
# Rank 2 needs 64 MiB of rank 1, and nothing of rank 0.
test_expect_success 'the ranks of the first node send equal parts of a large move' '
	srun --rhac=4 --rhac-split=always --rhac-report=report.json shift 16777216 >out &&
	grep "^ok shift" out &&
	jq -e "[.traffic.pairs[] | select(.[0] < 2 and .[1] == 2) | .[2] / 1048576] == [32, 32]" report.json
'
test_expect_success 'launches that the program has queued share messages' '
	srun --rhac=4 --rhac-split=always --rhac-debug jacobi 200 2000 >out 2>err &&
	grep "^ok jacobi" out && grep "up to 32 commands shared a message" err
'

first=${RHAC_TEST_FIRST_SEED:-1}
seeds=${RHAC_TEST_SEEDS:-6}
for split in auto always; do
	test_expect_success "$seeds random programs from seed $first, under $split" '
		rhac run -n 1 random-programs $first $seeds >expected &&
		test "$(grep -c "^seed .* digest " expected)" = $seeds &&
		RHAC_TEST_POLICY_SEED=$first srun --rhac=4 --rhac-split=$split --rhac-report=report.json \
			random-programs $first $seeds >actual &&
		test_cmp expected actual && jq -e "any(.kernels[]; .split_launches > 0)" report.json
	'
	first=$((first + seeds))
done

test_done
