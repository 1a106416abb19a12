# shellcheck shell=bash
# For the scripts that need Slurm, after setup.sh. They work in a folder under /tmp, with a copy of
# the install tree, since other users may not be able to read the build tree.

CLUSTER=$RHAC_TEST_SRCDIR/contrib/cluster.sh
PATH=$PATH:/usr/sbin:/sbin

skip_script() {
	# shellcheck disable=SC2034 # sharness reads it
	skip_all=$1
	test_done
}

# The plugins need ASan preloaded into slurmstepd, which forks its tasks while it has other threads.
# LLVM 14's ASan does not guard its allocator against that, so now and then a task never starts.
if [[ -n $SANITIZER_RUNTIME && -z ${RHAC_TEST_SLOW:-} ]]; then
	skip_script "under sanitizers Slurm is slow, and slurmstepd may hang: set RHAC_TEST_SLOW=1"
fi
for program in munged slurmctld slurmd srun ip ss pgrep; do
	command -v "$program" >/dev/null || skip_script "$program is not installed"
done
if [ "$(id -u)" = 0 ]; then
	unshare -n -m -u true 2>/dev/null || skip_script "this machine allows no namespaces"
	test_set_prereq ROOT
else
	unshare -r -n -m -u true 2>/dev/null || skip_script "this machine allows no user namespaces"
fi

WORK=$(mktemp -d /tmp/rhac-test.XXXXXX)
export DIR=$WORK/cluster RHAC_PREFIX=$WORK/tree
export RHAC_PLUGINS=$RHAC_PREFIX${RHAC_TEST_PLUGINDIR#"$RHAC_TEST_PREFIX"}
unset NODES GPUS GPU_TYPE SLOTS CPUS GPU_ENV MODE SHM USERS CGROUP EXTRA_CONF

# The last command of the trap is sharness's own, which looks at the status.
remove_work() {
	local status=$?
	"$CLUSTER" stop
	rm -rf "$WORK"
	return $status
}
trap 'remove_work; die' EXIT
trap 'exit 1' HUP INT TERM

cp -R "$RHAC_TEST_PREFIX" "$RHAC_PREFIX"
chmod -R a+rX "$WORK"
mkdir -m 1777 "$WORK/files"
cd "$WORK/files" || exit 1

# start_cluster [SETTING=VALUE...]: in place of the one that runs, if any.
start_cluster() {
	"$CLUSTER" stop && env "$@" "$CLUSTER" start
}

# Runs a command on the login node, as the user named in AS if that is set.
login() {
	local become=()
	[ -z "${AS:-}" ] ||
		become=(setpriv --reuid="$AS" --regid="$AS" --clear-groups env HOME="$DIR/home/$AS")
	timeout -k 5 120 "$CLUSTER" run "${become[@]}" ${SPYING:+env SLURM_TASK_PROLOG="$SPY"} "$@"
}

no_job_is_completing() {
	[ -z "$(login squeue -h -a -t completing 2>/dev/null)" ]
}

# submit COMMAND...: a job holds its nodes for a moment after srun has returned. One that came then
# would land on other nodes, or say that it has to wait.
submit() {
	eventually no_job_is_completing && login "$@"
}

srun() { submit srun "$@"; }
salloc() { submit salloc --quiet "$@"; }
sbatch() { submit sbatch --parsable "$@"; }
scancel() { login scancel "$@"; }
scontrol() { login scontrol "$@"; }

rhac_conf() {
	printf '%s\n' "$@" >"$DIR/rhac.conf"
}

# script NAME LINE...
script() {
	printf '%s\n' '#!/bin/sh' "${@:2}" >"$1" && chmod 755 "$1"
}

# holds FILE LINE...: exactly these lines.
holds() {
	printf '%s\n' "${@:2}" >"$WORK/expected" && test_cmp "$WORK/expected" "$1"
}

# refuses TEXT COMMAND...: the command fails by itself, and a message of RHAC's has the text.
refuses() {
	local status=0
	"${@:2}" >"$WORK/refusal" 2>&1 || status=$?
	cat "$WORK/refusal"
	[ $status != 0 ] && [ $status != 124 ] && grep '^rhac: ' "$WORK/refusal" | grep -qF -- "$1"
}

job_is() {
	[ "$(login squeue -h -t all -j "$1" -o %T)" = "$2" ]
}

job_has_left() {
	[ -z "$(login squeue -h -j "$1")" ]
}

# finish SBATCH_ARGUMENT...: as sbatch --wait, which sleeps for up to half a minute between looks.
finish() {
	local job
	job=$(sbatch "$@") && eventually job_has_left "$job" &&
		[ "$(login squeue -h -t all -j "$job" -o %T | sort -u)" = COMPLETED ]
}

nodes_are_idle() {
	[ "$(login sinfo -h -N -o %t | sort -u)" = idle ]
}

# With this as its task prolog, each task of a step leaves its environment in seen/STEP.RANK.
SPY=$WORK/spy
# shellcheck disable=SC2016
script "$SPY" 'mkdir -p seen && env >"seen/$SLURM_STEP_ID.$SLURM_PROCID"'

# seen VARIABLE [STEP]: its values in the tasks, on one line, with "-" where it is unset.
seen() {
	local file
	for file in "seen/${2:-0}".*; do
		sed -n "s/^$1=//p" "$file" | grep . || echo -
	done | xargs
}

# daemon_of TASK_PID: the task itself or, for rank 0, its child.
daemon_of() {
	if grep -qx rhacd "/proc/$1/comm"; then echo "$1"; else pgrep -x -P "$1" rhacd; fi
}

# spied COMMAND...: every srun within it has the spy.
spied() {
	rm -rf seen && SPYING=1 "$@"
}

# A command that says when it is running, and runs until it is told to end.
# shellcheck disable=SC2016
script "$WORK/files/hold" 'echo $$ >"$1.up"' 'until [ -e "$1.end" ]; do sleep 0.1; done'
