#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='srun --rhac runs a command once, on the GPUs of four nodes'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"

JACOBI=0002e7d51aed7cb1
GEMM=a77c5800e5e8246a
NBODY=3081499c9d02025d

digests() {
	sed -n 's/^ok .*digest=\([0-9a-f]*\).*/\1/p' "$1" | xargs
}

# splits PROGRAM DIGEST
splits() {
	rm -f report.json &&
		srun --rhac=8 --rhac-split=always --rhac-report=report.json "$1" >out &&
		cat out report.json &&
		test "$(digests out)" = "$2" &&
		test -z "$(sort out | uniq -d)" &&
		jq -e '.ranks == 8 and .device == "cpu" and .bytes.between_ranks > 0 and
			(.kernels | length > 0 and all(.launches > 0 and .split_launches == .launches))' \
			report.json
}

steps_ended_with() {
	scontrol --details show job "$1" | grep -qw "DerivedExitCode=$2"
}

# leftovers NODE: the shared memory and the processes that jobs have there.
leftovers() {
	"$CLUSTER" on "$1" sh -c 'ls -A /dev/shm; pgrep --ns $$ --nslist uts -x "rhacd?|hold"'
}

nothing_is_left() {
	[ -z "$(for node in n1 n2 n3 n4 n5; do leftovers $node; done)" ]
}

# ./traps NAME: a command that notes the signals it gets.
script traps 'trap "echo USR1 >>$1.got" USR1' 'trap "echo TERM >>$1.got; exit 7" TERM' \
	'echo $SLURM_JOB_ID >$1.up' 'while :; do sleep 0.1 & wait $!; done'

# Slurm looks at time limits only twice a minute, so that wait overlaps the other tests.
test_expect_success 'four nodes start, and a fifth whose job is running out of time' '
	start_cluster NODES=5 GPUS=2 SHM=private EXTRA_CONF="PartitionName=four Nodes=n[1-4]" &&
	sbatch --rhac=2 -w n5 --time=10 --output=/dev/null --wrap="srun ./traps limit" &&
	eventually test -s limit.up &&
	scontrol update JobId="$(cat limit.up)" EndTime=now+2 &&
	scontrol update PartitionName=four Default=YES
'

test_expect_success 'eight ranks lie two to a node, and the command runs once' '
	spied srun --rhac=8 echo hello >out 2>err &&
	holds out hello &&
	test_must_be_empty err &&
	test "$(seen SLURMD_NODENAME)" = "n1 n1 n2 n2 n3 n3 n4 n4" &&
	test "$(seen PMIX_RANK)" = "0 1 2 3 4 5 6 7"
'

test_expect_success 'jacobi splits every launch' 'splits jacobi $JACOBI'
# Halos travel while the interior runs; and what all ranks read, or merge, is relayed within nodes.
test_expect_success 'larger runs across nodes check themselves' '
	srun --rhac=8 --rhac-split=always --rhac-check --rhac-report=report.json \
		sh -c "jacobi 800 6 && heat3d 80 4 && bfs && managed" >out &&
	cat out && test "$(grep -c "^ok " out)" = 4 &&
	jq -e ".kernels | all(.split_launches == .launches)" report.json
'

test_expect_success 'gemm splits every launch' 'splits gemm $GEMM'
test_expect_success 'nbody splits every launch' 'splits nbody $NBODY'

test_expect_success 'a shell script runs two CUDA programs in a row' '
	script both "echo first" jacobi "echo second" gemm &&
	srun --rhac=3 --rhac-split=always ./both >out &&
	test "$(digests out)" = "$JACOBI $GEMM" &&
	test "$(grep -c "^first$\|^second$" out)" = 2
'

test_expect_success 'the command gets its arguments as they were typed' '
	srun --rhac=2 printf "[%s]\n" "a b" "" --rhac=3 -- "\$HOME" >out &&
	holds out "[a b]" "[]" "[--rhac=3]" "[--]" "[\$HOME]"
'

test_expect_success 'stdin, stdout and stderr are its own, however much goes in' '
	seq 300000 >in &&
	srun --rhac=4 sh -c "cat; echo done >&2" <in >out 2>err &&
	cmp in out &&
	holds err done
'

test_expect_success 'its exit status is that of srun, and of the step in the accounts' '
	test_expect_code 3 srun --rhac=8 sh -c "echo \$SLURM_JOB_ID; exit 3" >job &&
	eventually steps_ended_with "$(cat job)" 3:0 &&
	test_expect_code 1 srun --rhac=1 false &&
	test_expect_code 138 srun --rhac=3 sh -c "kill -USR1 \$\$"
'

test_expect_success 'it is found as Slurm would find it' '
	script here "echo here" &&
	script uname "echo shadowed" &&
	srun --rhac=2 here >out &&
	srun --rhac=2 uname >>out &&
	holds out here Linux
'

# Only a slurmd that runs as root can receive a file.
test_expect_success ROOT 'it is found where --bcast has put it' '
	srun --rhac=3 --bcast="$PWD/" ./here >out &&
	holds out here
'

test_expect_success 'a command that does not exist is named' '
	refuses no-such-program srun --rhac=2 no-such-program
'

test_expect_success 'with --pty it has a terminal' '
	submit script -qec "srun --rhac=2 --pty tty" /dev/null >out &&
	test "$(grep -c /dev/pts/ out)" = 1
'

test_expect_success 'limits are passed on as in any step' '
	(ulimit -S -n 777 && srun --rhac=2 sh -c "ulimit -S -n") >out &&
	holds out 777
'

test_expect_success 'a signal reaches it once, and so does scancel' '
	{ srun --rhac=4 ./traps signals & } &&
	eventually test -s signals.up &&
	scancel --signal=USR1 "$(cat signals.up)" &&
	eventually test -s signals.got &&
	job_is "$(cat signals.up)" RUNNING &&
	scancel "$(cat signals.up)" &&
	! wait $! &&
	holds signals.got USR1 TERM
'

test_expect_success 'the ranks outlive a signal, so that the command can still use them' '
	script saves "trap \"exec jacobi\" INT" "echo \$SLURM_JOB_ID >saves.up" \
		"while :; do sleep 0.1; done" &&
	{ srun --rhac=4 --rhac-split=always --rhac-report=saves.json ./saves >out & } &&
	eventually test -s saves.up &&
	scancel --signal=INT "$(cat saves.up)" &&
	wait $! &&
	test "$(digests out)" = $JACOBI &&
	jq -e "all(.kernels[]; .split_launches == .launches)" saves.json
'

test_expect_success 'the end of its time reaches it' '
	eventually job_is "$(cat limit.up)" TIMEOUT &&
	grep -x TERM limit.got
'

test_expect_success 'the step ends when a rank dies, and leaves no process or shared memory' '
	{ spied srun --rhac=4 ./hold victim & } &&
	eventually test -s victim.up &&
	eventually test -s seen/0.3 &&
	test "$(seen SLURMD_NODENAME)" = "n1 n1 n2 n2" &&
	test -n "$(leftovers n1)" && test -n "$(leftovers n2)" &&
	kill -KILL "$(seen SLURM_TASK_PID | cut -d" " -f4)" &&
	{ wait $!; status=$?; } &&
	test $status != 0 && test $status != 124 &&
	eventually nodes_are_idle &&
	eventually nothing_is_left
'

test_expect_success 'jacobi splits over nodes in separate network namespaces' '
	start_cluster NODES=4 GPUS=2 MODE=netns &&
	srun -N4 readlink /proc/self/ns/net >namespaces &&
	test "$(sort -u namespaces | wc -l)" = 4 &&
	splits jacobi $JACOBI
'

# Each node gets an interface with the same address, as with docker0.
test_expect_success ROOT 'Network holds where the files of Open MPI exclude interfaces' '
	for node in n1 n2; do
		"$CLUSTER" on $node sh -c "ip link add docker0 up type bridge &&
			ip addr add 172.17.0.1/16 dev docker0" || return 1
	done &&
	mkdir -p home/.openmpi && echo "btl_tcp_if_exclude = lo" >home/.openmpi/mca-params.conf &&
	submit env -u OMPI_MCA_btl_tcp_if_include HOME="$PWD/home" OMPI_MCA_btl_tcp_if_exclude=eth0 \
		srun --rhac=2 -w n1,n2 --rhac-split=always jacobi >out &&
	test "$(digests out)" = $JACOBI
'

test_done
