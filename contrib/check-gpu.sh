#!/bin/bash
# Runs the workloads and test programs on a real GPU, which `make check` never uses. It checks each
# one's result, and which of its kernels were split. It prints TAP, as each job ends.
#
#   check-gpu.sh small|large|SUITE [LAUNCHER...]
#   check-gpu.sh build
#
# t/gpu-checks.txt has the suites. `small` is all but `large` and `nccl`. LAUNCHER starts a job; without one,
# `rhac run` does, in each of the ways that the suite lists. `build` only compiles into PROGRAMS.
# It needs rhac, jq and nvcc on PATH, and a GPU of sm_90. Nothing here faults on purpose, or runs
# outside RHAC. Do not run it under MPS.
#
# PROGRAMS     a folder that keeps the compiled programs from one run to the next
# ARCH         for a GPU other than sm_90, on which the suite `builds` does not hold
# CHECKS       another list than t/gpu-checks.txt
# JOBS         how many compilers or jobs run at once; by default, one for each processor
# RHAC_DEVICE  with `cpu`, it uses the CPU device and skips what needs a GPU
set -euo pipefail

tests=$(dirname "$(readlink -f "$0")")/../t
checks=${CHECKS:-$tests/gpu-checks.txt}
most_jobs=${JOBS:-$(nproc)}
work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT
programs=$(realpath -m "${PROGRAMS:-$work/programs}")
export PATH=$programs:$PATH RHAC_SPLIT=always RHAC_DEVICE=${RHAC_DEVICE:-cuda} XDG_CACHE_HOME=$work

die() {
	echo "check-gpu.sh: $1" >&2
	exit 2
}

in_background() {
	while [ "$(jobs -pr | wc -l)" -ge "$most_jobs" ]; do wait -n || :; done
	"$@" &
}

# Prints the list as {builds: {NAME: WORDS}, suites: [{name, ways, commands}]}.
parse_checks() {
	jq -Rn 'reduce (inputs | select(test("^\\s*(#|$)") | not)) as $line ({builds: {}, suites: []};
		($line | capture("^\\s*(?<key>\\S+) *(?<rest>.*)")) as {$key, $rest} |
		if $key == "build" then ($rest | split(" ")) as $words | .builds[$words[0]] = $words[1:]
		elif $key == "suite" then .suites += [{name: $rest, ways: [], commands: []}]
		elif $key == "with" then .suites[-1].ways += [$rest]
		elif $key == "only" and $rest == "so" then .suites[-1].own = true
		elif $key == "alone" then .suites[-1].alone = true
		elif $key == "report" then .suites[-1].report = $rest
		elif $key == "run" then .suites[-1].commands += [{line: $rest, digest: "", rules: []}]
		elif $key == "digest" then .suites[-1].commands[-1].digest = $rest
		elif $key == "needs" and $rest == "a GPU" then .suites[-1].commands[-1].gpu = true
		elif $key == "split" then .suites[-1].commands[-1].rules += [{verdict: $key, kernel: $rest}]
		elif ($key | IN("home", "both", "some")) and ($rest | contains(": ")) then
			.suites[-1].commands[-1].rules +=
				[{verdict: $key} + ($rest | capture("(?<kernel>.*?): (?<reason>.*)"))]
		else error("cannot understand: \($line)") end)' "$checks"
}

compile() {
	local name=$1 i folder words
	mapfile -t words < <(jq -r --arg name "$name" '.builds[$name] // ["\($name).cu"] | .[]' "$work/checks")
	for i in "${!words[@]}"; do
		for folder in workloads workloads/steps programs; do
			[ ! -f "$tests/$folder/${words[i]}" ] || words[i]=$tests/$folder/${words[i]}
		done
	done
	[[ " ${words[*]}" == *" -"@(arch|gencode)* ]] || words+=(-arch="${ARCH:-sm_90}")
	[ "$RHAC_DEVICE" != cpu ] || words+=(-cudart shared)
	nvcc -O2 -I"$tests/workloads" -I"$tests/programs" -I"$tests/../src" -o "$programs/$name" "${words[@]}" >&2
}

build() {
	local name names
	mkdir -p "$programs"
	mapfile -t names < <(jq -r '[.suites[].commands[] | select(.skip | not) | .line | split(" ") |
		map(select(contains("=") | not))[0]] | unique[]' "$work/checks")
	for name in "${names[@]}"; do
		[ -x "$programs/$name" ] || in_background compile "$name"
	done
	wait
	for name in "${names[@]}"; do
		[ -x "$programs/$name" ] || die "cannot build $name"
	done
}

# complaints COMMANDS INDEX REPORT: prints how the report differs from what that command expects.
complaints() {
	jq -r --argjson commands "$1" --argjson index "$2" '
		def rule_in($rules): .name as $name | first($rules[] | select(.kernel as $k | $name | test($k))) // null;
		def obeys($rule): (.split_launches == .launches) as $all |
			if $all or $rule.verdict == "split" then $all and ($rule.verdict | IN("split", "some"))
			else (.split_launches == 0) == ($rule.verdict == "home") and
				(.reason // "" | test($rule.reason)) end;
		def told: "\(.split_launches)/\(.launches) split: \(.name[:100]): \(.reason // "")";
		$commands[$index].rules as $rules | .kernels |
		($rules[] as $rule | select(any(rule_in($rules) == $rule) | not) | "no kernel is \($rule.kernel)"),
		(.[] | rule_in($rules) as $rule |
			if $rule then select(obeys($rule) | not) | "expected \([$rule[]] | join(" ")), but \(told)"
			else select(rule_in([$commands[].rules[]]) | not) | "no rule for \(told)" end)' "$3"
}

# job FOLDER COMMANDS LAUNCHER...: runs the commands one after another in one job.
job() {
	local dir=$1 commands=$2 index=0 line digest status condition
	shift 2
	condition=$(jq -r '.[0].report' <<<"$commands")
	jq -r --arg dir "$dir" 'to_entries[] | "\($dir)/\(.key)" as $log |
		"timeout 200 env \(.value.line) >\($log | @sh) 2>&1; echo $? >\($log | @sh).status"' <<<"$commands" >"$dir/script"
	RHAC_REPORT=$dir/report "$@" sh "$dir/script" </dev/null >"$dir/log" 2>&1 ||
		echo "the job ended with status $?" >"$dir/failure"
	while IFS=/ read -r digest line; do
		status=$(cat "$dir/$index.status" 2>/dev/null) || status=unknown
		{
			[ ! -e "$dir/failure" ] || cat "$dir/failure"
			[ "$status" = 0 ] || echo "its status is $status"
			grep -qs "^ok .*$digest" "$dir/$index" || echo "it did not print ok${digest:+ with $digest}"
			complaints "$commands" $index "$dir/report" 2>&1 || echo "the report is not usable"
			jq -e "$condition" "$dir/report" >/dev/null 2>&1 || echo "the report fails $condition"
		} >"$dir/wrong"
		if [ -s "$dir/wrong" ]; then
			echo "not ok - $* $line"
			cat "$dir/wrong" "$dir/$index" "$dir/log" 2>/dev/null | sed 's/^/# /' || :
		else
			echo "ok - $* $line"
		fi
		index=$((index + 1))
	done < <(jq -r '.[] | "\(.digest)/\(.line)"' <<<"$commands") >"$dir/verdicts"
	flock "$work" cat "$dir/verdicts"
	: >"$dir/tap"
}

# A report adds up kernels of one name. So only commands that split everything share a job, up to 15.
run_jobs() {
	local alone way commands dir count=0 launcher=("$@")
	while read -r alone && read -r way && read -r commands; do
		[ $# != 0 ] || read -ra launcher <<<"rhac run $way"
		printf -v dir '%s/job.%04d' "$work" $((++count))
		mkdir "$dir"
		echo "not ok - ${launcher[*]}: no verdict for $commands" >"$dir/tap"
		[ "$alone" = false ] || wait
		in_background job "$dir" "$commands" "${launcher[@]}"
	done < <(jq -rc --argjson launcher $# '
		def shares: .rules | length > 0 and all(.verdict == "split");
		def batches: range(0; length; 15) as $first | .[$first:$first + 15];
		[.suites[] | (.alone // false) as $alone | (.commands | map(select(.skip | not))) as $commands |
			(if $launcher == 0 then .ways[] elif .own then empty else "" end) as $way |
			($commands | (map(select(shares)) | batches), (.[] | select(shares | not) | [.])) |
			[$alone, $way, .]] | sort_by(.[0], -(.[2] | length))[][]' "$work/checks")
	wait
	[ $count = 0 ] || cat "$work"/job.*/tap
	jq -r '.suites[].commands[] | select(.skip) | "ok - \(.line) # SKIP needs a GPU"' "$work/checks"
}

[ $# != 0 ] || die "usage: check-gpu.sh small|large|SUITE [LAUNCHER...], or check-gpu.sh build"
what=$1
shift
[[ $what != build || ${PROGRAMS:-} ]] || die "set PROGRAMS to the folder that is to keep the programs"
parse_checks | jq --arg what "$what" '
	.suites |= map(select(.name == $what or $what == "build" or ($what == "small" and (.name | IN("large", "nccl") | not)))) |
	.suites[] |= (.commands[].report = (.report // "true")) |
	.suites[].commands[] |= (.skip = (.gpu and env.RHAC_DEVICE == "cpu"))' >"$work/checks" ||
	die "cannot read $checks"
jq -e '.suites != []' "$work/checks" >/dev/null || die "$checks has no suite named $what"
build
[ "$what" != build ] || exit 0
run_jobs "$@" | tee "$work/tap"
echo "1..$(grep -c '^ok\|^not ok' "$work/tap")"
grep -q '^ok' "$work/tap" && ! grep -q '^not ok' "$work/tap"
