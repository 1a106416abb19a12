# shellcheck shell=bash
# For the scripts that test rhac doctor.

# examine STATUS COMMAND...: leaves the doctor's output in `out`. Each fault must have its fix.
examine() {
	local status=0
	"${@:2}" >out 2>&1 || status=$?
	cat out
	[ $status = "$1" ] && awk '
		due != ($1 == "fix:") { exit 1 }
		{ due = $1 == "FAIL" || $1 == "warn" }' out
}

# says VERDICT CHECK PATTERN [PATTERN_OF_FIX]
says() {
	grep -E -A1 "^$1 +$2 .*$3" out >said && { [ $# = 3 ] || grep -E "^ +fix: .*$4" said; }
}

failures() {
	test "$(grep -c ^FAIL out)" = "$1"
}
