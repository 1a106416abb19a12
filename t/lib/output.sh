# shellcheck shell=bash
# Without -v, sharness throws away what a test prints, and a rare failure leaves no clue. This keeps
# it, and adds its end to the log if the test fails. Source it after sharness.

# Sharness gives each test the descriptors 3 and 4. The file has no name, so none is left behind.
# Its mode lets a test that changes its user open /dev/stderr.
output=$(mktemp) && exec 3>>"$output" 4>&3 && chmod 666 "$output" && rm "$output" || exit 1
unset output

eval "sharness_$(declare -f test_run_)"
eval "sharness_$(declare -f test_ok_)"
eval "sharness_$(declare -f test_failure_)"

# Many commands fail without a word, so the last one of the test's own chain is kept too. The trap
# outlives the test, and must then ignore the commands of sharness.
test_run_() {
	# shellcheck disable=SC2016
	local note='[ "${FUNCNAME[0]:-}" != test_eval_ ] || last_command=$BASH_COMMAND'
	last_command=
	sharness_test_run_ "trap '$note' DEBUG; $1" "${@:2}"
}

test_ok_() {
	sharness_test_ok_ "$@"
	: >/dev/fd/3
}

# Indented lines are left out, since the report that most jobs print would fill the space.
test_failure_() {
	sharness_test_failure_ "$@"
	echo "stopped at: $last_command" >&3
	grep -av '^  ' /dev/fd/3 | tail -n 20 | cut -c -300 | sed 's/^/# > /'
	: >/dev/fd/3
}
