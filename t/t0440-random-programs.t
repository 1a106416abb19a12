#!/bin/bash
# Sharness evaluates the tests' bodies, and reads test_description.
# shellcheck disable=SC2016,SC2034
test_description='Random programs observe the same on several ranks as on one, and as a host model

Each job has seeds of its own. For a longer run, set RHAC_TEST_FIRST_SEED, and RHAC_TEST_SEEDS to
the number of seeds for each job. A job that fails prints its command; doc/testing.md says how to
go on from there.'

# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"
# shellcheck source=t/lib/guest.sh
. "$RHAC_TEST_SRCDIR/t/lib/guest.sh"

first=${RHAC_TEST_FIRST_SEED:-1}
seeds=${RHAC_TEST_SEEDS:-14}
limit=$((120 + 5 * seeds))

# expect COMMAND...: what the seeds from $first on give on one rank.
expect() {
	rm -f report.json
	timeout $limit "${RUN_AS[@]}" rhac run -n 1 -- "$@" "$first" "$seeds" >expected &&
		test "$(grep -c '^seed .* digest ' expected)" = "$seeds"
}

# agrees 'RANKS OPTION...' COMMAND...: runs the seeds from $first on, on one rank and on several.
# The first seed is also the policy's. Leaves report.json.
agrees() {
	local job switches command=("${@:2}" "$first" "$seeds")
	# They are part of the command, so that it replays the job as it is printed.
	switches="RHAC_TEST_POLICY_SEED=$first ${RHAC_TEST_EAGER:+RHAC_TEST_EAGER=1} ${RHAC_TEST_POLLING:+RHAC_TEST_POLLING=1}"
	read -ra job <<<"env $switches rhac run -n $1 --report=report.json"
	expect "${@:2}" &&
		timeout $limit "${RUN_AS[@]}" "${job[@]}" -- "${command[@]}" >actual &&
		test_cmp expected actual && return
	echo "# failed: ${RUN_AS[*]} ${job[*]} -- ${command[*]}" >&5
	return 1
}

# split_share LEAST MOST: the percentage of launches that were split lies between these.
split_share() {
	reports "[.kernels | map(.split_launches), map(.launches) | add] | debug |
		100 * .[0] / .[1] | . >= $1 and . <= $2"
}

# job PREREQUISITE TITLE BODY: a test that takes the next seeds.
job() {
	test_expect_success "$1" "seeds $first to $((first + seeds - 1)): $2" "$3"
	first=$((first + seeds))
}

test_set_prereq ALWAYS

job ALWAYS 'random decisions, in check mode, without userfaultfd' '
	agrees "2 --check" without-userfaultfd random-programs &&
	split_share 20 80 && reports ".managed.paging == \"eager\""
'

job ALWAYS 'random decisions, with the best pager that there is' '
	agrees 3 random-programs && split_share 20 80 &&
	reports ".managed | .paging == \"eager\" or .faults > 0"
'

job ALWAYS 'random decisions, with peers that poll' '
	RHAC_TEST_POLLING=1 agrees 3 random-programs && split_share 20 80
'

# Once a process has had managed memory, the runtime takes more careful paths to its end.
job ALWAYS 'random decisions, through host memory, without managed memory' '
	agrees "4 --staged" random-programs --no-managed && split_share 20 80
'

# With a report, each launch at home is recorded, and so none takes the client's bypass.
job ALWAYS 'random decisions, without a report' '
	expect random-programs --no-managed &&
	RHAC_TEST_POLICY_SEED=$first timeout $limit rhac run -n 3 -- \
		random-programs --no-managed $first $seeds >actual &&
	test_cmp expected actual
'

job ALWAYS 'split whenever that is safe, in check mode, through host memory' '
	agrees "2 --split=always --check --staged" random-programs && split_share 50 100
'

job ALWAYS 'split whenever that is safe, with transfers hidden behind launches of any size' '
	RHAC_TEST_EAGER=1 agrees "3 --split=always --staged" random-programs && split_share 50 100
'

job ALWAYS 'split whenever that is safe, with more memory than a rank may have' '
	agrees "4 --split=always --memory=16M" random-programs --oversubscribed && split_share 50 100
'

[ -z "$RHAC_TEST_SLOW" ] || [ -n "$(guest_obstacle)" ] || test_set_prereq SLOW_GUEST
job SLOW_GUEST 'random decisions, with rhac.ko in a guest' '
	expect random-programs &&
	GUEST_SECONDS=$((10 * limit)) guest_run sh -c "modprobe rhac && RHAC_TEST_POLICY_SEED=$first \
		rhac run -n 2 --report=report.json random-programs $first $seeds" >actual &&
	test_cmp expected actual && split_share 20 80 &&
	reports ".managed | .paging == \"module\" and .faults > 0"
'

become_ordinary_user random-programs && test_set_prereq ROOT
job ROOT 'random decisions, in check mode, as an ordinary user' '
	agrees "3 --check" random-programs && split_share 20 80
'

test_done
