#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='srun --rhac ends cleanly when a rank, a node or a link fails'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/cluster.sh
. "$RHAC_TEST_SRCDIR/t/lib/cluster.sh"
# shellcheck source=t/lib/failures.sh
. "$RHAC_TEST_SRCDIR/t/lib/failures.sh"

RHACD=$(find "$RHAC_PREFIX" -name rhacd)
IDLE=(sh -c 'echo $SLURM_JOB_ID; sleep 600')
BUSY=(./mocked jacobi 600 1000000)

fresh_cluster() {
	start_cluster NODES=3 GPUS="2 2 1" MODE=netns "$@"
}

# start QUIRKS ARGUMENT...: ranks 0 and 1 are on n1, 2 and 3 on n2, and 4 on n3.
start() {
	begin login timeout -v -k 1 60 env "$MARK" "${MOCKED[@]}" MOCK="$1" \
		srun -J failing --rhac=5 --rhac-split=always "${@:2}"
	test_when_finished "scancel --quiet --name=failing"
}

files_left() {
	local node
	for node in n1 n2 n3; do
		"$CLUSTER" on $node find /dev/shm "$DIR/$node/tmp" /tmp/ompi.$node.* -mindepth 1 2>/dev/null
	done
}

no_files() {
	[ -z "$(files_left)" ]
}

only_pmix_folder_on() {
	! files_left | grep -qv "^$DIR/$1/tmp/spmix_appdir_"
}

# cut_off NODE PATTERN: after 22.05, Slurm keeps the step's PMIx folder on that node for as long as
# it tries to end the step.
cut_off() {
	"$CLUSTER" link "$1" down && fails_with "$2" &&
		if login srun --version | grep -q ' 22\.05\.'; then await no_files; else await only_pmix_folder_on "$1"; fi
}

is_clean() {
	await no_process && await nodes_are_idle && await no_files
}

test_expect_success 'three nodes start, each with its own network' 'fresh_cluster'

test_expect_success 'a rank is killed while MPI waits for another' '
	script prolog "[ \$SLURM_PROCID != 4 ] || sleep 600" &&
	start "" --task-prolog="$PWD/prolog" true && await has_process rhac 3 && await has_process rhacd 3 &&
	signal KILL rhacd 3 && fails_with "rank 3 on n2 died of signal 9" && is_clean
'

test_expect_success 'so is its guard' '
	start "" --task-prolog="$PWD/prolog" true && await has_process rhac 3 && await has_process rhacd 3 &&
	signal KILL rhac 3 && fails_with "rank 3 on n2 was lost" && is_clean
'

test_expect_success 'a rank never starts' '
	start "" --task-prolog="$PWD/prolog" --rhac-timeout=1 true &&
	fails_with "rank 0 on n1 has waited 3 s for the other ranks to start" && is_clean
'

test_expect_success 'a rank dies as it opens its GPU' '
	start crashing@4 echo ok ran && fails_with "rank 4 on n3 died of signal 9" && is_clean
'

for rank in 0 3; do
	test_expect_success "rank $rank is killed in mid-transfer" '
		start "" "${BUSY[@]}" && await test -e running.4 && ! no_files &&
		signal KILL rhacd $rank && fails_with "rank $rank on n$((rank / 2 + 1)) died" && is_clean
	'
done

test_expect_success 'the supervisor is killed' '
	start "" "${BUSY[@]}" && await test -e running.4 &&
	signal KILL rhac 0 && fails_with "rank 0 on n1 was lost" && is_clean
'

test_expect_success 'the program is interrupted in a queue of long kernels' '
	start endless ./mocked-exec jacobi 100 1000 && await test -e running.4 &&
	signal INT jacobi && ends 130 && ! grep "^rhac: " err && is_clean
'

# Sends its input to the supervisor from n2, and succeeds if it hangs up without a word.
stranger() {
	"$CLUSTER" on n2 bash -c 'exec 3<>"/dev/tcp/${0/://}" && cat >&3 && test -z "$(head -c1 <&3 | od -An)"' \
		"$(cat address)"
}

test_expect_success ROOT 'the supervisor listens only on the network, and turns strangers away' '
	"$CLUSTER" on n1 sh -c "ip link add other up type bridge && ip addr add 10.78.0.1/24 dev other" &&
	start "" --rhac-timeout=3 ./hold stay && await test -s stay.up &&
	"$CLUSTER" on n1 ss -Htlnp | awk "/\"rhac\"/ && !/rhacd/ { print \$4 }" >address &&
	test "$(cut -d: -f1 address)" = 10.77.0.11 &&
	{ printf "\3\0\0\0\5\0\0\0" && head -c 512 /dev/zero; } | stranger &&
	{ printf "\7\0\0\0\2\0\0\0" && yes | head -c 512; } | stranger &&
	touch stay.end && ends 0 && test_must_be_empty err
'

test_expect_success ROOT 'the watch keeps to Ports, and a port that is blocked stops the job at its start' '
	cp "$DIR/rhac.conf" saved && test_when_finished "cp saved \"$DIR/rhac.conf\"" &&
	echo Ports=7001-7002 >>"$DIR/rhac.conf" &&
	start "" sh -c "ss -Htln; ./hold ports" && await test -s ports.up &&
	login ss -Huln | grep 10.77.0.10:7001 && grep 10.77.0.11:7001 out &&
	touch ports.end && ends 0 &&
	"$CLUSTER" on n3 ip rule add ipproto tcp dport 7001-7002 blackhole &&
	test_when_finished "\"$CLUSTER\" on n3 ip rule del ipproto tcp dport 7001-7002 blackhole" &&
	start "" echo ok ran &&
	fails_with "rank 4 on n3 .* cannot reach TCP port 7001 of n1" && is_clean
'

test_expect_success ROOT 'a suspended job is not silent' '
	start "" --rhac-timeout=3 sh -c "echo \$SLURM_JOB_ID; ./hold paused; ./mocked jacobi" &&
	await test -s paused.up &&
	scontrol suspend "$(head -1 out)" && sleep 9 && scontrol resume "$(head -1 out)" &&
	touch paused.end && ends 0 && grep "^ok jacobi" out && test_must_be_empty err
'

# replace_rhacd NODE FILE
replace_rhacd() {
	"$CLUSTER" on "$1" mount --bind "$2" "$RHACD" && test_when_finished "'$CLUSTER' on $1 umount -l '$RHACD'"
}

# Only the first digit changes, since the linker may use the version's end for a shorter string.
test_expect_success ROOT 'a first node with another version of RHAC is refused' '
	version=$(rhac --version | grep -om1 "[0-9][0-9.]*") &&
	LC_ALL=C sed "s/${version//./\\.}\x00/7${version:1}\x00/g" "$RHACD" >other && chmod 755 other &&
	replace_rhacd n1 other && start "" echo ok ran &&
	fails_with "rank 2 on n2 has RHAC $version, but rank 0 has 7.*: install one version" && is_clean
'

test_expect_success ROOT 'so is a version whose messages have other sizes' '
	replace_rhacd n3 "$RHAC_TEST_PROGRAMS/future-rhacd" && start "" echo ok ran &&
	fails_with "rank 4 on n3 has RHAC 99.0, but rank 0 has .*: install one version" && is_clean
'

test_expect_success 'a link is cut in mid-transfer' '
	start "" --rhac-timeout=3 "${BUSY[@]}" && await test -e running.4 &&
	cut_off n3 "rank 4 on n3 has not answered for 3 s"
'

test_expect_success 'the link of the first node is cut while idle' '
	fresh_cluster && start "" --rhac-timeout=3 "${IDLE[@]}" && await test -s out &&
	cut_off n1 "rank 0 on n1 has not answered for 3 s"
'

test_expect_success 'a link is cut at start-up' '
	fresh_cluster && start stalling@4 --rhac-timeout=3 echo ok ran && await test -e stalled.4 &&
	cut_off n3 "rank 4 on n3 has not answered for 3 s"
'

test_expect_success 'two nodes lose each other, but both still reach srun' '
	fresh_cluster && start "" --rhac-timeout=3 "${IDLE[@]}" && await test -s out &&
	"$CLUSTER" link n1 part n2 && fails_with "rank [23] on n2 has not answered for 3 s" && is_clean
'

test_expect_success 'a node is lost' '
	fresh_cluster && start "" "${BUSY[@]}" && await test -e running.4 &&
	"$CLUSTER" crash n2 && fails_with "rank [23] on n2 \(was lost\|died\)"
'

test_expect_success 'a GPU that Slurm gave is missing' '
	fresh_cluster GPU_ENV=1 && start "" echo ok ran &&
	fails_with "rank 1 on n1: Slurm gave the step 2 GPUs here, but the driver finds 1: check" && is_clean
'

test_done
