#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='what --rhac asks Slurm for, and what it refuses'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"

# lies "NODE..." SRUN_OPTION...: the ranks are on these nodes, and the command runs once.
lies() {
	spied srun "${@:2}" echo once >out &&
		holds out once &&
		seen SLURMD_NODENAME >nodes &&
		holds nodes "$1"
}

# conflict FIRST SECOND OPTION...: srun and sbatch both name the two.
conflict() {
	refuses "$1 conflicts with $2" srun "${@:3}" true &&
		refuses "$1 conflicts with $2" sbatch "${@:3}" --wrap=true
}

test_expect_success 'nodes with 1, 3, 2 and 2 GPUs start, and one without RHAC' '
	start_cluster NODES=5 GPUS="1 3 2 2 4" SLOTS="4 4 4 4 0" GPU_ENV=1 \
		GPU_TYPE="old old old new old"
'

test_expect_success 'every option shows in the help of srun, sbatch and salloc' '
	rhac run --help | sed -n "s/^  --\([a-z-]*=\?\).*(RHAC_.*/-\1/p" >settings &&
	grep -x -e -split= settings &&
	for command in srun sbatch salloc; do
		login $command --help >help &&
		for option in = $(cat settings); do
			grep -e "--rhac$option" help || return 1
		done || return 1
	done
'

test_expect_success 'each node gives as many ranks as it has GPUs, with two CPUs each' '
	lies "n1 n2 n2 n2 n3 n3 n4 n4" --rhac=8 &&
	test "$(seen CUDA_VISIBLE_DEVICES)" = "0 0,1,2 0,1,2 0,1,2 0,1 0,1 0,1 0,1" &&
	test "$(seen SLURM_CPUS_ON_NODE)" = "2 6 6 6 4 4 4 4"
'

test_expect_success 'it takes the GPUs that another job leaves free' '
	job=$(sbatch -w n2 --gpus=2 --wrap="./hold other") &&
	test_when_finished "touch other.end && eventually nodes_are_idle" &&
	eventually test -s other.up &&
	lies "n1 n2 n3 n3 n4 n4" --rhac=6 &&
	test "$(seen CUDA_VISIBLE_DEVICES)" = "0 2 0,1 0,1 0,1 0,1"
'

test_expect_success 'bare --rhac uses --gpus' 'lies "n2 n2 n2" --rhac --gpus=3 -N1'
test_expect_success 'bare --rhac uses --gres' 'lies "n3 n3 n4 n4" --rhac --gres=gpu:2 -w n[3-4]'
test_expect_success 'bare --rhac uses --gpus-per-node' '
	lies "n1 n2 n3 n4" --rhac -N4 --gpus-per-node=1
'
test_expect_success 'bare --rhac uses --gpus-per-task' '
	lies "n3 n3" --rhac -n2 --gpus-per-task=1 -w n3
'
test_expect_success 'a type of GPU is kept, also for the steps of a job' '
	lies "n4 n4" --rhac --gpus=new:2 &&
	lies "n4 n4" --rhac=2 --gres=gpu:new:2 &&
	spied salloc --rhac --gpus=new:2 srun true &&
	test "$(seen SLURMD_NODENAME)" = "n4 n4"
'
test_expect_success 'options that agree are accepted' '
	lies "n2 n2 n3 n3 n4 n4" --rhac=6 --gpus=6 -n6 --gpus-per-node=2 --mpi=pmix -K
'

test_expect_success 'the user can choose the CPUs' '
	lies "n3 n3" --rhac=2 -w n3 -c3 &&
	test "$(seen SLURM_CPUS_ON_NODE)" = "6 6" &&
	lies "n3 n3" --rhac=2 -w n3 --cpus-per-gpu=4 &&
	test "$(seen SLURM_CPUS_ON_NODE)" = "8 8"
'

test_expect_success 'the default CPUs shrink to what the nodes have' '
	cp "$DIR/rhac.conf" saved &&
	test_when_finished "cp saved \"$DIR/rhac.conf\"" &&
	echo CpusPerGpu=6 >>"$DIR/rhac.conf" &&
	spied srun --rhac=1 true &&
	test "$(seen SLURM_CPUS_PER_TASK)" = 6 &&
	spied srun --rhac=8 true &&
	test "$(seen SLURM_CPUS_PER_TASK)" = "4 4 4 4 4 4 4 4"
'

for value in 0 -1 abc 2x 1.5 '' 4294967298; do
	test_expect_success "--rhac=$value is refused" '
		refuses "--rhac is '\''$value'\''" srun --rhac="$value" true &&
		refuses "--rhac is '\''$value'\''" sbatch --rhac="$value" --wrap=true &&
		refuses "--rhac is '\''$value'\''" salloc --rhac="$value" true
	'
done

test_expect_success 'more GPUs than offer RHAC are refused at once' '
	refuses "9 GPUs are too many" srun --rhac=9 true &&
	refuses "offer RHAC (gres/rhac) have 8" sbatch --rhac=1000 --wrap=true &&
	refuses "12 GPUs are too many" salloc --rhac -N4 --gres=gpu:3 true
'

test_expect_success 'so are more than the partition has, in Slurm'\''s words' '
	scontrol create PartitionName=small Nodes=n2 &&
	test_expect_code 1 srun --rhac=4 -p small true 2>err &&
	grep "not available" err
'

test_expect_success 'a node without gres/rhac is never chosen' '
	test_must_fail srun --rhac=1 -w n5 true 2>err &&
	grep "not available" err
'

test_expect_success 'without a number of GPUs, the message says how to give one' '
	refuses "write --rhac=N" srun --rhac 4 true &&
	refuses "write --rhac=N" srun --rhac -n4 true
'

test_expect_success 'counts that conflict are both named' '
	conflict --rhac=4 --gpus=2 --rhac=4 --gpus=2 &&
	conflict --rhac=4 --ntasks=2 --rhac=4 -n2 &&
	conflict --gpus=4 --ntasks=2 --rhac -G4 -n2 &&
	conflict --rhac=2 --nodes=3 --rhac=2 -N3 &&
	conflict --rhac=2 --nodelist=n1,n2,n3 --rhac=2 -w n1,n2,n3 &&
	conflict --rhac=3 --gres=gpu:2 --rhac=3 --gres=gpu:2 &&
	conflict --rhac=4 "--nodes=3 and --gpus-per-node=2" --rhac=4 -N3 --gpus-per-node=2 &&
	conflict --gpus-per-node=2 --ntasks-per-node=1 --rhac --gpus-per-node=2 --ntasks-per-node=1 &&
	conflict --gres=gpu:2 --nodes=1-2 --rhac -N1-2 --gres=gpu:2 &&
	conflict --rhac=4 --gpus-per-task=2 --rhac=4 --gpus-per-task=2 &&
	conflict --rhac=4 --ntasks-per-gpu=2 --rhac=4 --ntasks-per-gpu=2 &&
	conflict --rhac=4 --gpus-per-socket=1 --rhac=4 --gpus-per-socket=1 &&
	conflict --rhac=4 --gres=none --rhac=4 --gres=none &&
	conflict --rhac --gpus=0 --rhac --gpus=0 &&
	conflict --rhac --gpus=a:1,b:1 --rhac --gpus=a:1,b:1
'

test_expect_success 'so are ways of launching that RHAC cannot follow' '
	echo "0 true" >multi.conf &&
	refuses "--rhac conflicts with --mpi=pmi2" srun --rhac=2 --mpi=pmi2 true &&
	refuses "--rhac conflicts with --kill-on-bad-exit=0" srun --rhac=2 -K0 true &&
	refuses "--rhac conflicts with --gpu-bind=closest" srun --rhac=2 --gpu-bind=closest true &&
	refuses "--rhac conflicts with --multi-prog" srun --rhac=1 --multi-prog multi.conf &&
	refuses "--rhac conflicts with --relative" salloc --rhac=4 srun -r1 true &&
	refuses heterogeneous srun --rhac=2 true : -n1 true &&
	refuses heterogeneous salloc -n1 : --rhac=2 true
'

test_expect_success 'a bad setting is refused before the job is submitted' '
	refuses "--rhac-split is '\''often'\''" srun --rhac=2 --rhac-split=often true &&
	refuses "--rhac-report needs a value" srun --rhac=2 --rhac-report= true &&
	RHAC_DEVICE=tpu refuses "RHAC_DEVICE is '\''tpu'\''" sbatch --rhac=2 --wrap=true &&
	refuses "--rhac-split needs --rhac" srun --rhac-split=always true
'

test_expect_success 'a setting of any length or content stays a value' '
	long=$PWD/$(printf "%20000s" "" | tr " " x) &&
	refuses "cannot write the report" srun --rhac=4 --rhac-report="$long" true &&
	srun --rhac=2 --rhac-report="a b:%%s%d,\$x.json" true &&
	jq -e ".ranks == 2" "a b:%s%d,\$x.json"
'

test_expect_success 'the name of the report has the patterns of Slurm, and OMPI_* is the user'\''s' '
	OMPI_CC=own srun --rhac=2 -w n3 -J name --rhac-report=%x-%u-%N-%j-%J-%5A-%2s%t%n.json \
		sh -c "echo \$SLURM_JOB_ID \$OMPI_CC \$OMPI_MCA_btl \$PMIX_RANK" >out &&
	read -r job rest <out && test "$rest" = own &&
	jq -e ".ranks == 2" "name-$(id -un)-n3-$job-$job.0-$(printf %05d "$job")-0000.json" &&
	srun --rhac=1 --rhac-report="plain\\%j" true && test -s plain%j
'

test_expect_success 'a flag wins over its variable, also under --export=NONE' '
	RHAC_SPLIT=nonsense spied srun --rhac=2 --rhac-split=never --rhac-check true &&
	test "$(seen RHAC_SPLIT) $(seen RHAC_CHECK)" = "never never 1 1" &&
	srun --rhac=4 --export=NONE --rhac-cache=cache --rhac-device=cpu --rhac-split=always --rhac-report=report.json \
		"$RHAC_TEST_PROGRAMS/jacobi" &&
	jq -e ".ranks == 4 and .kernels[0].split_launches > 0" report.json
'

test_expect_success 'the log of decisions is turned on by its flag, its variable or rhac.conf' '
	cp "$DIR/rhac.conf" saved &&
	test_when_finished "cp saved \"$DIR/rhac.conf\"" &&
	job=(--rhac=2 --rhac-split=always "$RHAC_TEST_PROGRAMS/jacobi") &&
	placed="^rhac: [0-9.]* s: kernel .* is placed on 2 ranks" &&
	srun --rhac-debug "${job[@]}" 2>err && grep "$placed" err &&
	RHAC_DEBUG=1 srun "${job[@]}" 2>err && grep "$placed" err &&
	echo Debug=yes >>"$DIR/rhac.conf" &&
	srun "${job[@]}" 2>err && grep "$placed" err &&
	RHAC_DEBUG=0 srun "${job[@]}" 2>err && ! grep "^rhac: [0-9.]* s: " err
'

test_expect_success 'a job without --rhac is as it would be without the plugins' '
	mkdir plain &&
	grep -v ^CliFilter "$DIR/slurm.conf" | sed "s|^PlugStackConfig=.*|&.none|" >plain/slurm.conf &&
	touch "$DIR/plugstack.conf.none" &&
	script show "env | grep -i \"rhac\|pmix\|tasks\|gpu\|cuda\" | grep -v ^SLURM_CONF | sort" &&
	srun -w n3 -n2 --gpus=1 --output=with.%t ./show &&
	submit env SLURM_CONF="$PWD/plain/slurm.conf" srun -w n3 -n2 --gpus=1 -o without.%t ./show &&
	test_cmp without.0 with.0 &&
	test_cmp without.1 with.1 &&
	! grep "^SLURM_RHAC\|^PMIX" with.0
'

test_expect_success 'none of this drained a node' 'eventually nodes_are_idle'

test_done
