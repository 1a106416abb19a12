#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='--rhac in sbatch and salloc, and in the steps of their jobs'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"

# batch SBATCH_ARGUMENT...: waits for the job, whose output goes to the file "out".
batch() {
	spied finish --output=out "$@"
}

test_expect_success 'nodes with 1, 3, 2 and 2 GPUs start, and one without RHAC' '
	start_cluster NODES=5 GPUS="1 3 2 2 4" SLOTS="4 4 4 4 0" GPU_ENV=1
'

test_expect_success 'under #SBATCH --rhac=N, srun uses RHAC unless it names its tasks' '
	script job "#SBATCH --rhac=8 --rhac-split=never --rhac-check" "set -e" \
		"srun echo first" "srun -N1 -n1 echo second" "srun -N2 -n2 echo third" \
		"srun --ntasks-per-node=1 echo fourth" "srun --rhac-split=always echo fifth" &&
	batch job &&
	holds out first second third third fourth fourth fourth fourth fifth &&
	test "$(seen SLURMD_NODENAME 0)" = "n1 n2 n2 n2 n3 n3 n4 n4" &&
	test "$(seen PMIX_RANK 1) $(seen PMIX_RANK 2) $(seen RHAC_SPLIT 1)" = "- - - -" &&
	grep -x RHAC_SPLIT=never seen/0.7 &&
	grep -x RHAC_CHECK=1 seen/0.7 &&
	grep -x RHAC_SPLIT=always seen/4.7
'

test_expect_success 'sbatch --rhac splits a CUDA program' '
	batch --rhac --gpus=3 --rhac-split=always --rhac-report=report.json --wrap="srun jacobi" &&
	test "$(grep -c "^ok jacobi.*digest=0002e7d51aed7cb1" out)" = 1 &&
	jq -e ".ranks == 3 and all(.kernels[]; .split_launches == .launches)" report.json
'

test_expect_success 'the script itself runs once, outside RHAC, with the GPUs of its node' '
	batch --rhac=2 -w n3 --wrap="echo \$CUDA_VISIBLE_DEVICES; cat /proc/\$PPID/comm" &&
	test "$(head -n1 out)" = 0,1 &&
	test "$(wc -l <out)" = 2 &&
	! grep rhacd out
'

test_expect_success 'it works under --export=NONE' '
	batch --rhac=2 --rhac-device=cpu --export=NONE --wrap="$(type -P srun) /bin/echo once" &&
	holds out once &&
	test "$(seen PMIX_RANK)" = "0 1"
'

test_expect_success 'each job of an array has its own GPUs' '
	script task "srun sh -c \"echo \\\$SLURM_ARRAY_TASK_ID \\\$SLURM_STEP_NUM_TASKS\"" &&
	finish --rhac=3 --array=1-3 --output=array.%a --rhac-report=array.%a.json task &&
	jq -se "map(.ranks) == [3, 3, 3]" array.[123].json &&
	cat array.1 array.2 array.3 >out &&
	holds out "1 3" "2 3" "3 3"
'

test_expect_success 'salloc --rhac works as sbatch does' '
	spied salloc --rhac=8 sh -c "srun echo first && srun -N1 -n1 echo second" >out &&
	holds out first second &&
	test "$(seen PMIX_RANK 0) $(seen PMIX_RANK 1)" = "0 1 2 3 4 5 6 7 -"
'

test_expect_success 'a step can use a part of the job, on as few nodes as can be' '
	spied salloc --rhac=8 sh -ec "srun --rhac=3 true; srun -w n2 true; srun -x n2 -N2 true
		srun --gpus-per-node=1 true; srun --gpus=2 true; srun --rhac=5 true" &&
	test "$(seen SLURMD_NODENAME 0)" = "n2 n2 n2" &&
	test "$(seen SLURMD_NODENAME 1)" = "n2 n2 n2" &&
	test "$(seen SLURMD_NODENAME 2)" = "n3 n3 n4 n4" &&
	test "$(seen SLURMD_NODENAME 3)" = "n1 n2 n3 n4" &&
	seen SLURMD_NODENAME 4 | grep -x "\(n.\) \1" &&
	test "$(seen SLURM_STEP_NUM_NODES 5)" = "2 2 2 2 2" &&
	spied salloc --rhac=4 -w "n[3-4]" sh -ec "srun --rhac=2 true; srun --rhac=2 -c4 true" &&
	test "$(seen SLURMD_NODENAME 0), $(seen SLURMD_NODENAME 1)" = "n3 n3, n3 n4"
'

test_expect_success 'ten steps in a row all wire up' '
	salloc --rhac=8 sh -ec "for step in \$(seq 10); do srun -x n2 -N2 echo up; done" >out &&
	test "$(grep -c up out)" = 10
'

# With early connections, Slurm's PMIx plugin always trips over the nodes' numbers.
test_expect_success 'a step on the last nodes of a job wires up, and still sees all of them' '
	script epilog "echo \$SLURM_JOB_NODELIST >>epilogs" &&
	salloc --rhac=8 env SLURM_PMIX_DIRECT_CONN_EARLY=true srun -w "n[3-4]" -N2 \
		--task-epilog="$PWD/epilog" printenv SLURM_STEP_NODELIST SLURM_JOB_NODELIST >out &&
	holds out "n[3-4]" "n[1-4]" &&
	test "$(sort -u epilogs)" = "n[1-4]"
'

test_expect_success 'steps of one node each spread over equal nodes' '
	script nodes "srun -N1 ./hold c &" "srun -N1 ./hold d &" wait &&
	{ spied salloc --rhac=4 -w "n[3-4]" ./nodes & } &&
	eventually test -s c.up -a -s d.up &&
	touch c.end d.end &&
	wait $! &&
	{ seen SLURMD_NODENAME 0 && seen SLURMD_NODENAME 1; } | sort >out &&
	holds out "n3 n3" "n4 n4"
'

test_expect_success 'two steps run at once on one node, each with its own GPU' '
	script pair "srun --rhac=1 ./hold a &" "srun --rhac=2 ./hold b &" wait &&
	{ spied salloc --rhac=3 -w n2 ./pair & } &&
	eventually test -s a.up -a -s b.up &&
	touch a.end b.end &&
	wait $! &&
	{ seen CUDA_VISIBLE_DEVICES 0 && seen CUDA_VISIBLE_DEVICES 1; } >gpus &&
	test "$(cut -d" " -f1 gpus | tr , "\n" | sort | xargs)" = "0 1 2"
'

test_expect_success 'the tasks of an ordinary step have a GPU each, or share those of their node' '
	spied salloc --rhac=4 -w "n[3-4]" sh -ec "srun -n4 true; srun -n8 true; srun -N1 -n3 true
		srun --ntasks-per-node=3 true" &&
	test "$(seen CUDA_VISIBLE_DEVICES 0)" = "0 1 0 1" &&
	test "$(seen CUDA_VISIBLE_DEVICES 1)" = "0,1 0,1 0,1 0,1 0,1 0,1 0,1 0,1" &&
	test "$(seen CUDA_VISIBLE_DEVICES 2)" = "0,1 0,1 0,1" &&
	test "$(seen SLURMD_NODENAME 3)" = "n3 n3 n3 n4 n4 n4" &&
	salloc --rhac=8 sh -ec "srun -n8 echo a; srun -n16 echo b; srun --ntasks-per-node=2 echo c" >all &&
	test "$(uniq -c all | xargs)" = "8 a 16 b 8 c"
'

test_expect_success 'a step without GPUs is ordinary' '
	spied salloc --rhac=2 -w n3 srun -n4 -c1 --gres=none echo each >out 2>err &&
	! grep -i "error.*\(gres\|bind\)" err &&
	holds out each each each each &&
	test "$(seen CUDA_VISIBLE_DEVICES)" = "- - - -"
'

test_expect_success 'steps do not inherit the words in which the job asked for GPUs' '
	for words in --gpus=4 --gres=gpu:2 --gpus-per-node=2; do
		spied salloc --rhac=4 $words -w "n[3-4]" sh -ec "srun --rhac=1 true; srun -N1 -n1 true
			srun -n2 --gres=none true" &&
		test "$(seen CUDA_VISIBLE_DEVICES 0), $(seen CUDA_VISIBLE_DEVICES 1)" = "0, 0" &&
		test "$(seen CUDA_VISIBLE_DEVICES 2)" = "- -" || return 1
	done
'

test_expect_success 'an exclusive job uses the GPUs it asked for' '
	spied salloc --rhac=2 -w n2 --exclusive srun true &&
	test "$(seen PMIX_RANK)" = "0 1"
'

test_expect_success 'srun --rhac uses the GPUs of a plain job, however few its CPUs' '
	spied salloc --gpus=8 -x n5 sh -c "srun --rhac echo first && srun echo second" >out &&
	holds out first second second second second &&
	test "$(seen SLURMD_NODENAME)" = "n1 n2 n2 n2 n3 n3 n4 n4" &&
	test "$(seen SLURM_PMIX_FENCE)" = "ring ring ring ring ring ring ring ring" &&
	spied salloc --gpus=8 -x n5 sh -c "srun --rhac=3 -N1 true && srun --rhac=3 -N3 true" &&
	test "$(seen SLURMD_NODENAME 0), $(seen SLURMD_NODENAME 1)" = "n2 n2 n2, n2 n3 n4" &&
	batch -w "n[3-4]" --gres=gpu:2 --wrap="srun --rhac true && srun --rhac=3 true" &&
	test "$(seen SLURMD_NODENAME 0), $(seen SLURMD_NODENAME 1)" = "n3 n3 n4 n4, n3 n3 n4"
'

test_expect_success 'a step that does not fit its job is refused, and does not wait' '
	refuses "--rhac=3 asks for more GPUs than job" salloc --rhac=2 srun --rhac=3 true &&
	refuses "--rhac needs GPUs" salloc -n1 srun --rhac true &&
	refuses "--rhac=2 conflicts with --ntasks=1" salloc --rhac=2 srun --rhac=2 -n1 true &&
	refuses "--rhac=4 conflicts with --nodes=1" salloc --rhac=8 srun --rhac=4 -N1 true &&
	refuses "n5 does not offer RHAC" salloc -w n5 --gpus=1 srun --rhac true
'

test_expect_success 'a job submitted from an RHAC job is an ordinary one' '
	salloc --rhac=2 sbatch --wait --output=out --wrap="srun env" &&
	test "$(grep -c ^SLURM_PROCID= out)" = 1 &&
	! grep "^SLURM_RHAC\|^SLURM_GPUS\|^PMIX" out
'

test_expect_success UNSANITIZED 'what the command starts through Slurm is apart from its step' '
	LD_PRELOAD=libm.so.6 srun --rhac=2 -w n3 sh -ec "srun --overlap -n1 env >step
		srun --overlap --rhac=2 --rhac-split=always --rhac-report=inner.json jacobi >out
		sbatch --parsable --output=job --wrap=env >id" &&
	eventually job_is "$(cat id)" COMPLETED &&
	grep -h "^LD_PRELOAD\|^LD_AUDIT\|^RHAC_JOB" step job >kept &&
	holds kept LD_PRELOAD=libm.so.6 LD_PRELOAD=libm.so.6 &&
	grep "^ok jacobi" out &&
	jq -e ".ranks == 2 and .kernels[0].split_launches > 0" inner.json
'

test_expect_success 'the shell that salloc opens on a node is no RHAC step' '
	start_cluster NODES=2 EXTRA_CONF="LaunchParameters=use_interactive_step
		InteractiveStepOptions=\"--interactive --preserve-env $PWD/shell\"" &&
	script shell "echo shell \$SLURMD_NODENAME \$PMIX_RANK" "srun echo step" &&
	spied submit script -qec "salloc -Q --rhac=4" /dev/null >raw &&
	tr -d "\r" <raw >out &&
	holds out "shell n1" step &&
	test "$(seen PMIX_RANK)" = "0 1 2 3"
'

test_done
