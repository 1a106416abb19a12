#!/bin/bash
# Runs in the guest: a real job of an ordinary user, on a node where rhac.ko is not loaded yet.
set -eux

cluster=$RHAC_TEST_SRCDIR/contrib/cluster.sh
export DIR=/run/cluster RHAC_PREFIX=/run/tree
export RHAC_PLUGINS=$RHAC_PREFIX${RHAC_TEST_PLUGINDIR#"$RHAC_TEST_PREFIX"}
cp -R "$RHAC_TEST_PREFIX" $RHAC_PREFIX
chmod -R a+rX $RHAC_PREFIX
results=$PWD
cd /run

trap 'cp -R $DIR/log "$results"' EXIT
NODES=1 USERS=alice EXTRA_CONF=MessageTimeout=100 "$cluster" start
echo Module=required >$DIR/rhac.conf
test ! -e /dev/rhac

# The command shows what the daemons hold.
# shellcheck disable=SC2016
"$cluster" run setpriv --reuid=alice --regid=alice --clear-groups env HOME=$DIR/home/alice \
	srun --rhac=2 sh -c 'echo "job $SLURM_JOB_ID uid $(id -u)"
		for pid in $(pgrep -x rhacd); do cat /proc/$pid/fdinfo/*; done | grep ^rhac-' >"$results/job.out"

test -c /dev/rhac
rmmod rhac
