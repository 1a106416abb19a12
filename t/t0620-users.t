#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='ordinary users, confined devices, and CPUs near the GPU'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"

test_have_prereq ROOT || skip_script "making users and devices needs root"

if [ -w /sys/fs/cgroup/devices/tasks ] && [ -w /sys/fs/cgroup/freezer/tasks ]; then
	test_set_prereq CGROUP_V1
fi

# The first two CPUs that this script may use.
read -r NEAR FAR _ < <(for cpu in $(seq 0 1023); do
	! taskset -c "$cpu" true 2>/dev/null || { echo "$cpu" && [ $((++found)) -lt 2 ]; } || break
done | xargs)
[ -z "$FAR" ] || [ ! -d /sys/bus/pci/devices ] || test_set_prereq TWO_CPUS_AND_PCI

LIBDIR=$RHAC_PREFIX${RHAC_TEST_LIBDIR#"$RHAC_TEST_PREFIX"}
cp "$RHAC_TEST_PROGRAMS/jacobi" . && chmod 755 jacobi

# pretend_gpus CPU_LIST...: what NVIDIA's driver and sysfs would say of n1's GPUs.
pretend_gpus() {
	"$CLUSTER" on n1 sh -ec '
		mount -t tmpfs tmpfs /proc/driver; mount -t tmpfs tmpfs /sys/bus/pci/devices
		for cpus; do
			address=0000:$((bus += 11)):00.0
			mkdir -p /proc/driver/nvidia/gpus/$address /sys/bus/pci/devices/$address
			echo $cpus >/sys/bus/pci/devices/$address/local_cpulist
		done' sh "$@"
}

cpus_of_ranks() {
	local pid
	for pid in $(seen SLURM_TASK_PID); do
		pid=$(daemon_of "$pid") || return 1
		sed -n 's/^Cpus_allowed_list:\t//p' "/proc/$pid/status"
	done >cpus
}

# A user's files on n1 that anyone else could open, which takes a way in as well.
open_to_others() {
	"$CLUSTER" on n1 find /dev/shm /tmp/ "$DIR/n1" \
		-regex '/tmp/[^/]*' ! -user "$1" -prune -o -type d ! -perm /011 -prune -o \
		-user "$1" ! -type l \( -type d -perm /022 -o ! -type d -perm /066 \) -print 2>/dev/null
}

test_expect_success 'one node with four GPUs starts, and knows two users' '
	start_cluster NODES=1 GPUS=4 GPU_ENV=1 USERS="alice bob" &&
	login id alice &&
	! id alice
'

test_expect_success 'two users split a program at once, each on their own GPUs' '
	script both "echo \$RHAC_JOB_SOCKET >\$1.socket" \
		"./hold \$1 && ./jacobi >\$1.out && ./hold \$1.after" &&
	for user in alice bob; do
		AS=$user sbatch --rhac=2 --rhac-split=always --rhac-report=$user.json --output=$user.log \
			--wrap="echo \$CUDA_VISIBLE_DEVICES >$user.gpus; srun ./both $user" >$user.job || return 1
	done &&
	eventually test -s alice.up -a -s bob.up &&
	touch alice.end bob.end &&
	eventually test -s alice.after.up -a -s bob.after.up &&
	grep "^ok jacobi.*digest=0002e7d51aed7cb1" alice.out &&
	grep "^ok jacobi.*digest=0002e7d51aed7cb1" bob.out &&
	test "$(cat alice.gpus bob.gpus | tr , "\n" | sort | xargs)" = "0 1 2 3"
'

test_expect_success 'a program that is pointed at another user'\''s job is not served by it' '
	AS=bob login env RHAC_JOB_SOCKET="$(cat alice.socket)" \
		RHAC_JOB_DRIVER="$LIBDIR/cpudev.so" LD_PRELOAD="$(echo "$LIBDIR"/libcuda{.so.1,rt.so.??})" \
		./jacobi 2>err &&
	grep "^rhac: .*cannot reach the job" err
'

test_expect_success 'meanwhile their sockets and shared memory are closed to others' '
	test_when_finished "touch alice.after.end bob.after.end" &&
	"$CLUSTER" on n1 find /dev/shm -user alice | grep . &&
	{ open_to_others alice; open_to_others bob; } >open;
	test_must_be_empty open &&
	login ss -Hltnp >listening &&
	grep slurmd listening &&
	! grep -v slurmstepd listening | grep rhac
'

test_expect_success 'each report is written as its user, and counts only its own program' '
	for user in alice bob; do
		eventually job_is "$(cat $user.job)" COMPLETED &&
		test "$(login stat -c %U $user.json)" = $user &&
		jq -e ".ranks == 2 and all(.kernels[]; .split_launches == .launches)" $user.json || return 1
	done &&
	test "$(jq -c "[.kernels[].launches]" alice.json)" = "$(jq -c "[.kernels[].launches]" bob.json)"
'

test_expect_success 'a report or a cache in a folder that the user may not write is not written' '
	mkdir -m 755 closed &&
	{ AS=alice srun --rhac=2 --rhac-report=closed/report --rhac-cache="$PWD/closed/cache" \
		./jacobi 2>err || true; } &&
	grep "^rhac: .*closed/report" err &&
	test -z "$(ls closed)" &&
	eventually nodes_are_idle
'

test_expect_success TWO_CPUS_AND_PCI 'each rank is bound near its GPU, if any CPU of its own is' '
	pretend_gpus $NEAR $FAR 1000-1003,$NEAR 1023 &&
	sbatch --gpus=1 --output=/dev/null --wrap="./hold first" &&
	test_when_finished "touch first.end bound.end && eventually nodes_are_idle" &&
	eventually test -s first.up &&
	{ AS=alice spied srun --rhac=3 ./hold bound & } &&
	eventually test -s bound.up -a -s seen/0.1 -a -s seen/0.2 &&
	eventually cpus_of_ranks &&
	holds cpus $FAR $NEAR "$(sed -n "s/^Cpus_allowed_list:\t//p" /proc/self/status)"
'

test_expect_success CGROUP_V1 'under ConstrainDevices=yes a rank can open its job'\''s GPUs alone' '
	start_cluster NODES=1 GPUS=4 GPU_ENV=1 USERS="alice bob" CGROUP=1 &&
	script probe "for gpu in 0 1 2 3; do" \
		"cat $DIR/n1/dev/nvidia\$gpu 2>&1 | grep -q \"not permitted\" || echo \$gpu" \
		"done | xargs >opens.\$SLURM_PROCID" "exec $SPY" &&
	AS=bob sbatch --rhac=2 --output=/dev/null --wrap="srun ./hold confined" &&
	test_when_finished "touch confined.end" &&
	eventually test -s confined.up &&
	rm -rf seen &&
	AS=alice srun --rhac=2 --rhac-split=always --task-prolog="$PWD/probe" ./jacobi >out &&
	grep "^ok jacobi.*digest=0002e7d51aed7cb1" out &&
	cat opens.0 opens.1 >opens &&
	holds opens "2 3" "2 3" &&
	test "$(seen CUDA_VISIBLE_DEVICES)" = "0,1 0,1"
'

test_done
