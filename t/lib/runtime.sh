# shellcheck shell=bash
# Helpers for scripts that test the runtime through `rhac run`.

# A command that changes the user, or nothing.
RUN_AS=()

# become_ordinary_user PROGRAM...: sets RUN_AS, and goes to a folder with copies of RHAC and of these
# test programs, since the build tree may be closed to other users. It fails unless run by root.
become_ordinary_user() {
	local open
	[ "$(id -u)" = 0 ] && open=$(mktemp -d) || return 1
	cleanup "rm -rf '$open'"
	cp -R "$RHAC_TEST_PREFIX" "$open/tree" && cp "${@/#/$RHAC_TEST_PROGRAMS/}" "$open" &&
		chmod -R a+rwX "$open" && cd "$open" || return 1
	PATH=$open/tree${RHAC_TEST_BINDIR#"$RHAC_TEST_PREFIX"}:$open:$PATH
	RUN_AS=(setpriv --reuid=65534 --regid=65534 --clear-groups env "HOME=$open")
}

# on RANKS [OPTION...] COMMAND...: runs it split and checked. Leaves out, err and report.json.
on() {
	local ranks=$1 status
	shift
	rm -f report.json
	timeout 200 "${RUN_AS[@]}" rhac run -n "$ranks" --split=always --check --report=report.json "$@" >out 2>err
	status=$?
	cat out err report.json
	return $status
}

# The program checks itself.
passes() {
	on "$@" && test "$(grep -c '^ok ' out)" = 1
}

gives() {
	local digest=$1
	shift
	passes "$@" && grep "digest=$digest " out && test_must_be_empty err
}

reports() {
	jq -e "$1" report.json
}

all_split() {
	reports '.kernels | length > 0 and
		all(.launches > 0 and .split_launches == .launches and .reason == null)'
}

# stays_home KERNEL REASON
stays_home() {
	reports ".kernels[] | select(.name | startswith(\"$1(\")) |
		.split_launches == 0 and (.reason | test(\"$2\"))"
}

moved() {
	jq .bytes.between_ranks report.json
}

# step_bytes RANKS COMMAND...: what a step moves once the data is spread. The number of steps is
# the command's last argument, which this adds.
step_bytes() {
	local few
	passes "$@" 4 >&2 && few=$(moved) && passes "$@" 8 >&2 && echo $((($(moved) - few) / 4))
}

# await_log COUNT TEXT: returns once the --debug log in err has so many lines with the text.
await_log() {
	timeout 100 sh -c "until [ -e err ] && [ \$(grep -c '$2' err) -ge $1 ]; do sleep 0.1; done"
}

# await_precompiled COUNT: the same, for so many kernels and the end of the analysis that found them.
await_precompiled() {
	await_log "$1" "compiles a kernel ahead" && await_log 1 "the analysis of a module has ended"
}
