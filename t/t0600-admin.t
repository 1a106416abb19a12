#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='gres/rhac, rhac.conf, and an installation that is wrong'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"

# As on a login node whose rhac.conf is out of date.
srun_with_empty_conf() {
	mkdir -p other && cp "$DIR/slurm.conf" other &&
		submit env SLURM_CONF="$PWD/other/slurm.conf" srun "$@"
}

pends_for_resources() {
	[ "$(login squeue -h -j "$1" -o '%T %r')" = "PENDING Resources" ]
}

# Rewrites a plugin's version to 21.08.0.
age() {
	local address section offset
	address=$(nm -D "$1" | awk '$3 == "plugin_version" { print $1 }') &&
		read -r section offset < <(objdump -h "$1" | awk '$2 == ".rodata" { print $4, $6 }') &&
		cp "$1" old.so &&
		printf '\0\10\25\0' | dd of=old.so bs=1 conv=notrunc status=none \
			seek=$((0x$address - 0x$section + 0x$offset)) &&
		mv "$1" "$1.good" && mv old.so "$1"
}

OTHER_USER=
! test_have_prereq ROOT || OTHER_USER=alice

test_expect_success 'two nodes with one slot each start' '
	start_cluster NODES=2 SLOTS=1 USERS="$OTHER_USER" EXTRA_CONF="EnforcePartLimits=ALL
PartitionName=fast Nodes=n2 State=UP
PartitionName=closed Nodes=n2 AllowGroups=root
PartitionName=short Nodes=n2 MaxTime=5 DefCpuPerGPU=3"
'

test_expect_success 'a job holds a slot and its GPUs, and is told of the slot' '
	srun --rhac=4 sh -c "echo \$SLURM_RHAC_SLOTS; sinfo -h -N -p all -O GresUsed:60" >out &&
	cat out &&
	test "$(head -n1 out)" = 1 &&
	test "$(grep -c "gpu:[^,]*2[^,]*,rhac:1" out)" = 2 &&
	finish --rhac=1 --output=out --wrap="echo \$SLURM_RHAC_SLOTS" &&
	holds out 1 &&
	test_expect_code 1 srun --rhac=1 --gres=rhac:2 true &&
	submit env SLURM_RHAC_SLOTS=1 srun sh -c "echo \${SLURM_RHAC_SLOTS-none}" >out &&
	holds out none
'

test_expect_success 'with the slot taken an RHAC job waits, but a plain one gets the free GPU' '
	sbatch --rhac=1 -w n1 --wrap="srun ./hold first" &&
	eventually test -s first.up &&
	srun -w n1 --gpus=1 true &&
	second=$(sbatch --rhac=1 -w n1 --wrap="srun true") &&
	eventually pends_for_resources $second &&
	touch first.end &&
	eventually job_is $second COMPLETED
'

test_expect_success 'Partitions is the default partition, and refuses others' '
	rhac_conf Partitions=fast &&
	srun --rhac=2 printenv SLURM_JOB_PARTITION >out &&
	holds out fast &&
	refuses "partition '\''all'\'' does not allow RHAC" srun --rhac=2 -p fast,all true &&
	refuses "partition '\''all'\'' does not allow RHAC" salloc --gpus=1 srun --rhac true &&
	srun printenv SLURM_JOB_PARTITION >out &&
	holds out all
'

test_expect_success ROOT 'those of Partitions that are closed to a job do not keep it from the others' '
	rhac_conf Partitions=closed,short,fast &&
	AS=alice srun --rhac=1 --time=10 printenv SLURM_JOB_PARTITION >out &&
	holds out fast
'

test_expect_success 'DefCpuPerGPU holds unless rhac.conf has CpusPerGpu' '
	rhac_conf &&
	srun --rhac=2 -p short -t1 printenv SLURM_CPUS_ON_NODE >out &&
	rhac_conf CpusPerGpu=1 &&
	salloc --rhac=2 -p short -t1 printenv SLURM_JOB_CPUS_PER_NODE >>out &&
	holds out 6 2
'

test_expect_success 'the controller, and so job_submit, sees the words in which GPUs were asked for' '
	for words in --gpus=2:TresPerJob --gres=gpu:2:TresPerNode --gpus-per-node=2:TresPerNode; do
		job=$(sbatch --hold --rhac ${words%:*} --wrap=true) &&
		scontrol show job $job >out && scancel $job &&
		grep "${words##*:}=.*gpu[:=]2" out || return 1
	done
'

test_expect_success 'each step leaves one line in the JobLog' '
	rhac_conf Network=lo JobLog="$PWD/jobs.log" &&
	srun --rhac=4 --rhac-split=always sh -c "echo \$SLURM_JOB_ID; jacobi" >out &&
	test_expect_code 3 srun --rhac=1 sh -c "env; exit 3" >env && ! grep USAGE env &&
	eventually grep -q status=3 jobs.log && cat jobs.log && test "$(wc -l <jobs.log)" = 2 &&
	grep -E "^[0-9-]+T[0-9:]+Z job=$(head -n1 out) step=0 uid=$(id -u) gpus=4 nodes=2 " jobs.log >line &&
	grep -E " status=0 launches=([1-9][0-9]*) split_launches=\1 split_time=[1-9][0-9]*% gain=-$" line &&
	grep " gpus=1 .* status=3 launches=0 split_launches=0 split_time=0% gain=1.00$" jobs.log
'

test_expect_success 'a JobLog that cannot be written fails nothing, and slurmd has the line' '
	rm jobs.log && ln -s elsewhere jobs.log &&
	srun --rhac=1 -w n1 true &&
	eventually grep "cannot write to the JobLog .* gpus=1 " "$DIR/log/n1.log" && test ! -e elsewhere &&
	rhac_conf JobLog=slurmd && srun --rhac=1 -w n2 true &&
	eventually grep "rhac: job=.* gpus=1 " "$DIR/log/n2.log"
'

test_expect_success 'MaxGpus limits jobs and steps' '
	rhac_conf MaxGpus=3 &&
	srun --rhac=3 true &&
	refuses "allows RHAC 3" srun --rhac=4 true &&
	refuses "allows RHAC 3" sbatch --rhac -N2 --gres=gpu:2 --wrap=true &&
	refuses "allows RHAC 3" salloc --gpus=4 srun --rhac true
'

test_expect_success 'RequireSlot refuses RHAC in a job that Slurm does not count' '
	rhac_conf RequireSlot=yes &&
	salloc --rhac=2 srun true &&
	refuses "holds no gres/rhac" salloc --gpus=2 srun --rhac true
'

test_expect_success 'the nodes apply the limits themselves' '
	rhac_conf MaxGpus=3 &&
	refuses "allows RHAC 3" srun_with_empty_conf --rhac=4 touch ran &&
	rhac_conf Partitions=fast &&
	refuses "does not allow RHAC" srun_with_empty_conf --rhac=1 touch ran &&
	test ! -e ran
'

test_expect_success 'a prediction is for the cluster that rhac.conf describes' '
	rhac_conf PredictGpus=8 PredictNode=2 PredictNetwork=200Gb/s &&
	srun --rhac=1 --rhac-predict --rhac-report=predicted.json jacobi 2>err &&
	grep "^rhac: predicted speed-up: .* on 8 GPUs; book" err &&
	jq -e "[.prediction[].ranks] == [2, 4, 8] and
		(.booking | .gpus_per_node == 2 and .network == 25e9)" predicted.json
'

test_expect_success 'a default yields to a variable, and that to a flag' '
	printf "# defaults\r\n\r\nSPLIT=never  cpuspergpu = 3\r\nCache=$PWD/cache/%%u\r\nNetwork=lo\r\n" \
		>"$DIR/rhac.conf" &&
	spied srun --rhac=1 true &&
	test "$(seen RHAC_SPLIT) $(seen SLURM_CPUS_ON_NODE) $(seen RHAC_NETWORK)" = "never 3 lo" &&
	test "$(seen RHAC_CACHE)" = "$PWD/cache/$(id -un)" &&
	RHAC_SPLIT=auto spied srun --rhac=1 true &&
	test "$(seen RHAC_SPLIT)" = auto &&
	RHAC_SPLIT=auto spied srun --rhac=1 --rhac-split=always true &&
	test "$(seen RHAC_SPLIT)" = always
'

test_expect_success 'a fault in the file is named with its line, and stops only RHAC jobs' '
	rhac_conf "# limits" "" MaxGpu=3 &&
	refuses "rhac.conf, line 3: unknown key '\''MaxGpu'\''" srun --rhac=1 true &&
	rhac_conf MaxGpus=3 Split=often &&
	refuses "rhac.conf, line 2: Split is '\''often'\''" sbatch --rhac=1 --wrap=true &&
	refuses "rhac.conf, line 2" srun_with_empty_conf --rhac=1 true &&
	srun -N2 true &&
	finish --wrap=true
'

test_expect_success 'slurmd logs it on starting' '
	"$CLUSTER" restart n1 &&
	grep "error: rhac: .*rhac.conf, line 2" "$DIR/log/n1.out"
'

test_expect_success 'without a file beside slurm.conf, the one in the install tree counts' '
	rm "$DIR/rhac.conf" &&
	srun --rhac=2 true &&
	mkdir -p "$RHAC_PREFIX/etc" &&
	test_when_finished "rm \"$RHAC_PREFIX/etc/rhac.conf\"" &&
	echo MaxGpus=1 >"$RHAC_PREFIX/etc/rhac.conf" &&
	refuses "allows RHAC 1" srun --rhac=2 true
'

test_expect_success 'the example in contrib is valid, and so is each of its suggestions' '
	cp "$RHAC_TEST_SRCDIR/contrib/slurm/rhac.conf" "$DIR" &&
	srun --rhac=1 true &&
	sed -i "s/^#\([A-Za-z]*=\)/\1/" "$DIR/rhac.conf" &&
	refuses "these do: gpu,gpu-long" srun --rhac=1 -p all true &&
	rhac_conf
'

test_expect_success 'without the cli_filter, --rhac says what is missing' '
	mkdir -p bare &&
	grep -v ^CliFilter "$DIR/slurm.conf" >bare/slurm.conf &&
	refuses CliFilterPlugins=rhac login env SLURM_CONF="$PWD/bare/slurm.conf" srun --rhac=2 true
'

test_expect_success 'without rhacd, the step fails and says so' '
	daemon=$(find "$RHAC_PREFIX" -name rhacd) &&
	mv "$daemon" . &&
	test_when_finished "mv rhacd \"$daemon\"" &&
	refuses "cannot run $daemon" srun --rhac=2 true
'

for plugin in spank cli_filter; do
	test_expect_success "a $plugin plugin for another Slurm says so" '
		file=$RHAC_PLUGINS/${plugin}_rhac.so &&
		age "$file" &&
		test_when_finished "mv \"$file.good\" \"$file\"" &&
		test_must_fail srun --rhac=1 true 2>err &&
		grep "Incompatible Slurm plugin .*${plugin}_rhac.so version (21.08.0)" err
	'
done

test_expect_success 'none of this drained a node' 'eventually nodes_are_idle'

test_expect_success 'a gres plugin for another Slurm says so' '
	age "$RHAC_PLUGINS/gres_rhac.so" &&
	{ login slurmd -G -N n1 >out 2>&1 || true; } &&
	grep "Incompatible Slurm plugin .*gres_rhac.so version (21.08.0)" out &&
	mv "$RHAC_PLUGINS/gres_rhac.so.good" "$RHAC_PLUGINS/gres_rhac.so"
'

# cpus_with OPTION...: of each node of a job of four GPUs, which must run without a warning.
cpus_with() {
	srun --immediate=10 --rhac=4 "$@" printenv SLURM_JOB_CPUS_PER_NODE 2>err &&
		! grep -v "more than once" err >&2
}

test_expect_success 'MaxMemPerCPU adds CPUs to a job with much memory, and does not refuse it' '
	start_cluster NODES=2 EXTRA_CONF="SelectTypeParameters=CR_CPU_Memory
MaxMemPerCPU=200
PartitionName=strict Nodes=ALL MaxMemPerCPU=10
PartitionName=usual Nodes=ALL DefMemPerNode=1400" &&
	{ cpus_with --mem=1G && cpus_with --mem=800M -c1 -p all,strict && cpus_with -p usual; } >out &&
	holds out "6(x2)" "4(x2)" "8(x2)"
'

test_done
