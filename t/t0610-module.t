#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='a step gets the kernel module, and gives it back'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"

if [ -e /dev/rhac ] || modinfo rhac >/dev/null 2>&1; then
	skip_script "these tests need a machine where rhac.ko is not installed"
fi

# Gives a node a /dev of its own, in which a root-only twin of /dev/zero stands in for the module.
# The node's slurmd must have grant.so preloaded.
add_device() {
	mkdir "dev.$1" && "$CLUSTER" on "$1" sh -ec '
		mount -t tmpfs -o mode=755 tmpfs $0; cp -ax /dev/. $0
		mount --bind /dev/pts $0/pts; mount --bind /dev/shm $0/shm
		mknod -m 600 $0/rhac c 1 5; mount --move $0 /dev' "$PWD/dev.$1"
}

# The names of the processes that have the device of n1 open.
holders() {
	"$CLUSTER" on n1 sh -c 'for fd in /proc/[0-9]*/fd/*; do
		[ ! "$fd" -ef /dev/rhac ] || cat "${fd%/fd/*}/comm"; done' | sort -u
}

held() {
	holders | grep -qx rhacd
}

rank_has_device() {
	local pid fd
	pid=$(sed -n 's/^SLURM_TASK_PID=//p' "seen/0.$1")
	fd=$(sed -n 's/^RHAC_JOB_MODULE_FD=//p' "seen/0.$1")
	pid=$(daemon_of "$pid") && "$CLUSTER" on n1 test "/proc/$pid/fd/$fd" -ef /dev/rhac
}

released() {
	[ -z "$(holders)" ]
}

# start_job NAME: on n1. Sets job.
start_job() {
	job=$(spied sbatch --rhac=2 -w n1 --output=/dev/null --wrap="srun ./hold $1") &&
		eventually test -s "$1.up" && eventually held
}

test_expect_success 'two nodes start' '
	if test_have_prereq ROOT; then start_cluster NODES=2 USERS=alice; else start_cluster NODES=2; fi
'

test_expect_success 'where the module cannot load, a job goes on without a word' '
	RHAC_JOB_MODULE_FD=0 spied srun --rhac=4 echo ran >out 2>err &&
	holds out ran &&
	test_must_be_empty err &&
	test "$(seen RHAC_JOB_MODULE_FD)" = "- - - -"
'

test_expect_success 'if it is required, the step fails with the cause, and no node does' '
	rhac_conf Module=required &&
	refuses "requires the kernel module, but rhac.ko is not installed" srun --rhac=4 touch ran &&
	! finish --rhac=4 --output=out --wrap="srun touch ran" &&
	grep "requires the kernel module" out &&
	test ! -e ran &&
	srun -N2 true &&
	eventually nodes_are_idle
'

test_expect_success ROOT 'a device that refuses the grant is not handed on' '
	add_device n1 &&
	refuses "cannot grant /dev/rhac to the job" srun --rhac=2 -w n1 true
'

test_expect_success ROOT 'a user who cannot open the device is handed it' '
	cc -shared -fPIC -D_GNU_SOURCE -I"$RHAC_TEST_SRCDIR/src" -o grant.so \
		"$RHAC_TEST_SRCDIR/t/t0700/grant.c" &&
	LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$PWD/grant.so "$CLUSTER" restart n1 &&
	eventually nodes_are_idle &&
	test_must_fail "$CLUSTER" on n1 setpriv --reuid=alice head -c1 /dev/rhac &&
	{ AS=alice spied srun --rhac=2 -w n1 ./hold alice & } &&
	eventually test -s alice.up -a -s seen/0.1 &&
	eventually rank_has_device 0 &&
	eventually rank_has_device 1 &&
	touch alice.end &&
	wait $! &&
	eventually released
'

test_expect_success ROOT 'the command gets neither the descriptor nor its variable' '
	spied srun --rhac=2 -w n1 sh -c "ls -l /proc/\$\$/fd/ /proc/\$PPID/fd/; env" >out &&
	grep "^RHAC_JOB_MODULE_FD=[0-9]" seen/0.0 &&
	grep ^RHAC_JOB_SOCKET= out &&
	! grep "/dev/rhac\|RHAC_JOB_MODULE_FD" out
'

test_expect_success ROOT 'the node that lacks a required module is named' '
	refuses "n2: this cluster requires the kernel module" srun --rhac=4 true &&
	eventually released
'

test_expect_success ROOT 'an ordinary step gets no descriptor, nor any step with Module=off' '
	srun -w n1 ls -l /proc/self/fd/ >out &&
	salloc --rhac=2 -w n1 srun -n1 ls -l /proc/self/fd/ >>out &&
	! grep /dev/rhac out &&
	rhac_conf Module=off &&
	spied srun --rhac=2 -w n1 true &&
	test "$(seen RHAC_JOB_MODULE_FD)" = "- -" &&
	rhac_conf
'

test_expect_success ROOT 'only the daemons hold it, until the job ends' '
	start_job plain &&
	test "$(holders)" = rhacd &&
	touch plain.end &&
	eventually job_is $job COMPLETED &&
	released
'

test_expect_success ROOT 'it is released after SIGKILL' '
	start_job killed &&
	scancel --full --signal=KILL $job &&
	eventually released &&
	eventually nodes_are_idle
'

test_expect_success ROOT 'a job keeps it over a restart of slurmd, and releases it after' '
	start_job restarted &&
	"$CLUSTER" restart n1 &&
	held &&
	touch restarted.end &&
	eventually job_is $job COMPLETED &&
	released &&
	eventually nodes_are_idle
'

test_done
