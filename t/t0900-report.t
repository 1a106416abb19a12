#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='rhac report on stored reports: text, page, trace and bad input'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

FIRST=$RHAC_TEST_SRCDIR/t/t0900/first.json
ODD=$'</script><!--<img src=x onerror="document.title=1">&amp; %s%n \\ "\e[2J\r\n\xc2\x9b\xe2\x80\xae größe'

command -v chromium >/dev/null && test_set_prereq CHROMIUM

# made RANKS [NAME]
made() {
	jq -nc --argjson ranks "$1" --arg name "${2:-sweep()}" -f "$RHAC_TEST_SRCDIR/t/t0900/many.jq"
}

# has FILE: it has each line of stdin, whatever the spacing.
has() {
	local line
	tr -s ' ' <"$1" | sed 's/^ //' >squeezed
	while read -r line; do
		grep -qFx -e "$line" squeezed || { cat "$1" && echo "missing: $line" && return 1; }
	done
}

# refuses STATUS PATTERN ARGUMENT...
refuses() {
	test_expect_code "$1" rhac report "${@:3}" >out 2>err && cat err &&
		test_must_be_empty out && test "$(wc -l <err)" = 1 && grep -q "^rhac: .*$2" err
}

# damaged PATTERN FILTER
damaged() {
	jq "$2" eight.json >bad.json && refuses 1 "bad.json: the report is damaged: $1" bad.json
}

# hint NUMBER: that one of the report on stdin, in one line.
hint() {
	rhac report - | sed -n "/^  $1\. /,/^\(  [0-9]\. \|$\)/p" | sed '$d' | xargs -d '\n' | tr -s ' '
}

# The page's elements after its script has run, without the script and its data.
rendered() {
	local as_root=()
	[ "$(id -u)" != 0 ] || as_root=(--no-sandbox)
	timeout 120 chromium --headless "${as_root[@]}" --disable-gpu --disable-background-networking \
		--disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' \
		--user-data-dir="$PWD/chromium" --dump-dom "file://$PWD/$1" 2>/dev/null |
		sed '/<script id="data"/,$d'
}

test_expect_success 'a report without times opens whole' '
	rhac report "$FIRST" >out && has out <<-EOF &&
		Split 2 of 3 kernels, 5 of 6 launches
		Moved 21.9 MiB between ranks, 46.4 MiB to and from the host
		square(unsigned int*, int)
		Split 1 launch
		keep_multiples(unsigned int const*, unsigned int*, unsigned int*, int)
		At home 1 launch
		Why home uses the result of an atomic on global memory at PTX line 82
		Change count in one kernel, and place with a prefix sum in another
		mix(unsigned int*, unsigned long)
		Split 4 launches
	EOF
	grep "^Job  *3 ranks on the CPU device" out &&
	grep "31 faults (paging: userfaultfd), 40.3 MiB prefetched, 14.2 MiB" out &&
	grep "has no times" out &&
	rhac report --html=first.html "$FIRST" && grep -q keep_multiples first.html &&
	refuses 1 "no timelines" --trace=first.trace "$FIRST" && test ! -e first.trace
'

test_expect_success 'the text has times, estimates, advice, bytes and balance' '
	made 8 >eight.json && rhac report eight.json >out && has out <<-EOF &&
		Time 2.00 s
		split kernels 1.20 s (60%)
		kernels at home 300 ms (15%)
		transfers, waits 100 ms (5%)
		host and other 400 ms (20%)
		Balance rank 5 computed longest, 1.68 times the mean
		Split 20 launches, about 1.30 s (estimated from 12 timed)
		Variant plain
		Balance ranks computed for 600 ms to 1.20 s, and rank 5 longest
		At home 3 launches, 300 ms
		Moved 3.00 KiB between ranks, of which 3.00 KiB came home for it
		Why home a stream was being captured
		Change launch it before or after the capture
		0 n0 600 ms 300 ms 700 ms 400 ms 2.00 MiB 2.00 MiB
	EOF
	grep "Change  *one rank computes 1.8 times" out && grep "^Not every launch was timed" out &&
	test "$(grep "()$" out | xargs)" = "sweep() short()"
'

test_expect_success 'the first lines give the gain: as measured, as bounded by the work, or none' '
	head -1 out | grep "^On 8 ranks this job was at most 3.21 times as fast as on one GPU: 2.00 s" &&
	jq ".offloaded = {seconds: 1, compared: 1, saved: 3}" eight.json | rhac report - | head -1 |
		grep "was about 2.50 times as fast as on one GPU: 2.00 s, against 5.00 s" &&
	jq ".offloaded = {seconds: 1, compared: 1, saved: -0.2}" eight.json | rhac report - | head -1 |
		grep "was about 0.90 times as fast as on one GPU, so slower" &&
	jq ".kernels[1].split_launches = 0" eight.json | rhac report - | head -1 |
		grep "no faster than on one GPU: nothing was split"
'

test_expect_success 'three hints follow, by the time at stake' '
	hint 1 <eight.json | grep "In sweep, one rank computes 1.8 times as long" &&
	hint 2 <eight.json | grep "The GPUs ran no kernel for 400 ms (20% of the job)" &&
	hint 3 <eight.json | grep "short ran on one GPU for 300 ms .* Change: launch it before" &&
	! grep "^  4\. " out
'

test_expect_success 'the parts of the time add up to 100%, though kernels and preparing overlap' '
	for filter in ".seconds.home = 1.5" ".seconds.compile = 0.9" ".seconds.home = 0.333"; do
		jq ".by_rank[0] |= ($filter)" eight.json | rhac report - >out &&
		test $(($(sed -n "/^Time /,+5s/.*(\([0-9]*\)%)$/\1+/p" out) 0)) = 100 || return 1
	done
'

test_expect_success 'whole launches that are the share of the outer ranks cost no time' '
	jq ".by_rank[].seconds = {compute: 1.2, transfer: 0.1} |
		.by_rank[0, 7] += {seconds: {compute: 0.2, transfer: 0.1, home: 1}, whole_seconds: 1} |
		.kernels[0] += {one_rank_launches: 3, home: {seconds: 2, timed: 3}}" eight.json >outer.json &&
	rhac report outer.json >out && ! grep "ran on one GPU" out && has out <<-EOF &&
		split kernels 1.20 s (60%)
		host and other 700 ms (35%)
		Balance rank 1 computed longest, 1.00 times the mean
	EOF
	jq ".by_rank[0].seconds.home = 1.5 | .kernels[0].home.seconds = 2.5" outer.json >more.json &&
	rhac report more.json | grep "kernels at home  *500 ms (25%)" &&
	rhac report more.json | grep "short ran on one GPU for 500 ms" &&
	damaged "by_rank.*whole_seconds" ".by_rank[0].whole_seconds = 1"
'

test_expect_success 'of many kernels with long names, ten are listed, and no line is over 120' '
	jq -f "$RHAC_TEST_SRCDIR/t/t0900/crowd.jq" eight.json >crowd.json && rhac report crowd.json >out &&
	grep -E "^ 3  solve lambda#0 +30.0 ms +10 +0% +1.00 GiB  has a memory fence" out &&
	grep "^10  solve lambda#7 " out && ! grep "^11  " out && grep "These are 10 of 32 kernels" out &&
	rhac report --all crowd.json >all && test "$(grep -c "^solve lambda#" all)" = 30 &&
	rhac report --kernel=3 crowd.json >one && grep "^void" one && grep "let blocks exchange" one &&
	! grep -E "^.{121}| $" out all one
'

test_expect_success 'a kernel is chosen by a part of its name too' '
	rhac report --kernel="solve lambda#2" crowd.json >out && test "$(grep -c "At home" out)" = 11 &&
	refuses 1 "no kernel has the number or the name .33." --kernel=33 crowd.json
'

test_expect_success 'the kernel that moved most gets a hint, with its argument' '
	jq ".kernels[1] |= (.split.compute |= (.mean = 1.2) | .split.transfer = 0.1 |
		.bytes = {between_ranks: 1048576} |
		.most_moved = {allocation: 4, size: 4096, bytes: 2048, argument: 2})" eight.json >moved.json &&
	hint 3 <moved.json |
		grep "sweep moved most, 1.00 MiB (most of it for arg2, an array of 4.00 KiB).* only .* borders" &&
	jq ".kernels[1].most_moved.bytes = 81920" moved.json | hint 3 | grep "index arrays alike" &&
	jq ".kernels[1].most_moved.offset = 48" moved.json | hint 3 | grep "most of it for arg2.at48, "
'

test_expect_success 'kernels whose short names would be alike are told apart' '
	jq ".kernels[0].name = \"fill(float*)\" | .kernels[1].name = \"fill(double*)\"" eight.json |
		rhac report - >out && grep "^. *fill (float) " out && grep "^. *fill (double) " out
'

test_expect_success 'a whole launch on another rank is not the host'"'"'s time' '
	home() { rhac report - | sed -n "s/^  kernels at home .*(\(.*\)%)$/\1/p"; } &&
	jq ".seconds = 100 | .by_rank[].seconds.home = 0" eight.json >idle.json &&
	test "$(home <idle.json)" = 0 &&
	test "$(jq ".by_rank[2].seconds.home = 30" idle.json | home)" = 30
'

test_expect_success 'a job that gave up is not told to run longer' '
	early=".kernels[0].reason = \"it had not yet run long enough to repay moving its data\"" &&
	slower=".kernels[1].reason = \"the step that it is part of was slower on several GPUs\"" &&
	jq "$early" eight.json | rhac report - | grep "run longer" &&
	jq "$early | $slower" eight.json | rhac report - >out && ! grep "run longer" out &&
	jq -f "$RHAC_TEST_SRCDIR/t/t0900/step.jq" eight.json |
		jq "$early | $slower | .step.limit = {kind: \"transfers\", part: 0.5, kernel: 1}" | hint 3 |
		grep "The step stayed on one GPU .* limited by transfers, most for sweep" &&
	jq -f "$RHAC_TEST_SRCDIR/t/t0900/step.jq" eight.json |
		jq "$early | $slower | .step.seconds.split = 0.009" | hint 3 |
		grep "took 9.00 ms when it was split, and 8.00 ms at home"
'

test_expect_success 'the step has its operations, times, and steady traffic by allocation' '
	jq -f "$RHAC_TEST_SRCDIR/t/t0900/step.jq" eight.json >step.json && rhac report step.json >out &&
	has out <<-EOF &&
		The repeating step
		Repeats 400 in a row
		Operations 11 launches, 1 copy or memset, 2 waits
		At home 8.00 ms
		Predicted 1.60 ms, a speed-up of 5.00
		Split 2.00 ms, a speed-up of 4.00
		Each step 55.0 KiB between ranks, 0.5 new plans, 1 round trip
		Allocation Size Moved each step
		1 1.00 GiB 10.0 KiB
		8 1.00 GiB 3.00 KiB
		These are 8 of 10 allocations; --html has all.
	EOF
	! grep "^  *9  *1.00 GiB" out
'

test_expect_success 'times that are not known are left out, and so is a step that was not found' '
	jq ".step |= (.seconds |= (.home = null | .predicted = null) | .by_allocation = [])" step.json |
		rhac report - | sed -n "/^The repeating/,/^$/p" >out &&
	grep -x "  Split  *2.00 ms" out && ! grep -E "At home|Predicted|Allocation" out &&
	rhac report eight.json >expected && ! grep "repeating step" expected &&
	jq ".step = null" eight.json | rhac report - >out && test_cmp expected out
'

test_expect_success 'launches that ran whole on one rank are not said to be at home' '
	jq ".kernels[0].one_rank_launches = 2 | .kernels[1] += {split_launches: 5, one_rank_launches: 15}" \
		eight.json | rhac report - >out && has out <<-EOF &&
		Split 5 of 20 launches
		Time 1.30 s on the ranks, 0 at home
		Split 0 of 3 launches
		Time 0 on the ranks, 300 ms at home
		One rank had all the blocks of 2 launches
		Why whole a stream was being captured
	EOF
	! grep -E "^  (At|Why) home|one rank computes" out
'

test_expect_success 'the step of a real job is shown' '
	rhac run -n 2 --split=always --report=job.json "$RHAC_TEST_PROGRAMS/copyback" 32 20 &&
	rhac report job.json >out && has out <<-EOF &&
		Operations 1 launch, 2 copies or memsets
	EOF
	grep -E "^  Each step +[1-9][0-9.]* KiB between ranks, 0 new plans" out &&
	grep -E "^ +[0-9]+ +128 KiB +[1-9][0-9.]* KiB$" out &&
	grep -E "^  Most moved [1-9][0-9.]* KiB for arg0, an array of 128 KiB" out
'

test_expect_success 'transfers or merges that outweigh the work are pointed out' '
	jq ".kernels[1].split.transfer = 2" eight.json | rhac report - >out &&
	grep "Change  *transfers take" out && ! grep "one rank computes" out &&
	jq ".kernels[1].split.merge = 2" eight.json | rhac report - | grep "Change  *merging takes"
'

test_expect_success 'of 1,024 ranks the text shows the extremes' '
	made 1024 >many.json && rhac report many.json >out && test "$(grep -cE "^ *[0-9]+  n[0-9]+ " out)" = 8 &&
	grep "^ *5  n0  *1.20 s" out
'

test_expect_success 'the trace has every span, and no two overlap in a thread' '
	rhac report --trace eight.json 2>err && grep -x "rhac: wrote eight.trace.json" err &&
	jq -e "[.traceEvents[] | select(.ph == \"X\")] | length == 8 * 40 + 3 and
		(map(select(.name == \"short()\")) | map(.dur) == [1e5, 1e5, 1e5] and .[0].ts == 165e4) and
		(group_by(.tid) | all(. as \$s | all(range(1; length); \$s[.].ts >= \$s[. - 1].ts + \$s[. - 1].dur)))
	" eight.trace.json &&
	jq -e "[.traceEvents[] | select(.name == \"process_name\").args.name][7] == \"rank 7 on n0\"" eight.trace.json
'

test_expect_success 'names stay text on a terminal, in a trace and in a page' '
	made 8 "$ODD" | jq --arg odd "$ODD" ".kernels[0].reason = \$odd | .by_rank[0].node = \$odd" >odd.json &&
	rhac report odd.json >out && grep -F "&amp; %s%n \\ \"?[2J???? größe" out &&
	! LC_ALL=C grep -P "[\x00-\x1f]|\xc2\x9b|\xe2\x80\xae" out &&
	rhac report --html --trace odd.json &&
	jq -e --arg odd "$ODD" "any(.traceEvents[]; .name == \$odd)" odd.trace.json &&
	sed -n "s|^<script id=\"data\"[^>]*>\(.*\)</script>$|\1|p" odd.html >data && ! grep "<" data &&
	jq -e --arg odd "$ODD" ".names[1] == \$odd" data
'

test_expect_success 'the page refers to no other file' '
	rhac report --html=- eight.json >page && grep -q "^<!DOCTYPE html>" page &&
	! grep -Ei "(src|href)=|url\(|@import|https?:" page
'

test_expect_success CHROMIUM 'a browser draws the page, and shows names as text' '
	rendered odd.html >dom && grep -F "<title>RHAC report</title>" dom && ! grep -F "<img" dom &&
	grep -F "<h3>&lt;/script&gt;&lt;!--&lt;img src=x" dom &&
	test "$(grep -c "<canvas [^>]*height=\"[1-9]" dom)" = 2
'

test_expect_success CHROMIUM 'the page has the step with all its allocations, if there is one' '
	grep -F "<div id=\"repeating\" hidden" dom &&
	rhac report --html step.json && rendered step.html >dom && grep -F "<div id=\"repeating\">" dom &&
	grep -F "<th>Split</th><td>2.00 ms, a speed-up of 4.00</td>" dom &&
	grep -F "<td>10</td><td>1.00 GiB</td><td>1.00 KiB</td>" dom
'

test_expect_success CHROMIUM 'the table of the page sorts and unfolds, and a prediction is plotted' '
	jq ".booking = {ranks: 2, steady_ranks: 2, gpus_per_node: 4, gpu_seconds: 1, job_seconds: 2,
		link: 1e9, network: 1e9} | .prediction = [{ranks: 2, speedup: 1.9, job_speedup: 1.3,
		steady_speedup: 2, memory: 1024, limit: null}]" crowd.json | rhac report --html=clicked.html - &&
	cat >>clicked.html <<-\EOF &&
		<script>
		for (const text of ["Moved", "solve lambda#0"])
			[...document.querySelectorAll("button")].find(b => b.textContent === text).click();
		</script>
	EOF
	rendered clicked.html >dom && grep -F "Book 2 GPUs: this job would be about 1.3 times" dom &&
	test "$(grep -c "<canvas [^>]*height=\"[1-9]" dom)" = 3 &&
	grep -o "aria-expanded=\"[a-z]*\">[^<]*" dom | head -2 | xargs >first &&
	grep -x "aria-expanded=true>solve lambda#0 aria-expanded=false>short" first &&
	test "$(grep -o "<tr class=\"details\">" dom | wc -l)" = 1
'

test_expect_success 'a byte order mark, CRLF and keys of a later release change nothing' '
	rhac report eight.json >expected &&
	{ printf "\357\273\277" && jq ".new = 1 | .kernels[0].new = []" eight.json | sed "s/$/\r/"; } >saved &&
	rhac report saved >out && test_cmp expected out
'

test_expect_success 'a missing, empty, truncated, huge or newer report is refused with the cause' '
	refuses 1 "absent: No such file" absent &&
	refuses 1 "Is a directory" . &&
	: >empty && refuses 1 "empty: the file is empty" empty &&
	for size in 1 5 12 100 1000 $(($(wc -c <eight.json) - 2)); do
		head -c $size eight.json >short && refuses 1 "short: the report is cut short" short || return 1
	done &&
	truncate -s 65M huge && refuses 1 "huge: it is over 64 MiB" huge &&
	jq ".format = 2" eight.json >newer && refuses 1 "newer: it has format 2.*newer RHAC" newer
'

test_expect_success 'another file is refused' '
	refuses 1 "not a report, which is JSON" "$RHAC_TEST_PROGRAMS/jacobi" &&
	iconv -t UTF-16 eight.json >wide && refuses 1 "JSON in UTF-8" wide &&
	refuses 1 "not a job.s report" eight.trace.json &&
	rhac mapa --json "$RHAC_TEST_PROGRAMS/jacobi" >profile && refuses 1 "not a job.s report" profile
'

test_expect_success 'a damaged report is refused with the place' '
	damaged "kernels\[1\]: .*Expected integer" ".kernels[1].launches = \"20\"" &&
	damaged "kernels\[0\]: .*-1 is out of range" ".kernels[0].home.seconds = -1" &&
	damaged "kernels\[0\] is null" ".kernels[0] = null" &&
	damaged "kernels\[0\]: more launches ran on one rank" ".kernels[0].one_rank_launches = 4" &&
	damaged "step: .*Expected object" ".step = 1" &&
	step=$(cat "$RHAC_TEST_SRCDIR/t/t0900/step.jq") &&
	damaged "step: split: " "$step | .step.seconds.split = \"2\"" &&
	damaged "step: -1 is out of range" "$step | .step.bytes = -1" &&
	damaged "step: by_allocation\[1\]: " "$step | del(.step.by_allocation[1].size)" &&
	damaged "step: a limit has a kernel that is not" "$step | .step.limit = {kind: \"host\", kernel: 2}" &&
	damaged "booking: " ".prediction = []" &&
	damaged "it has no list \"kernels\"" "del(.kernels)" &&
	damaged "its \"format\" is not an integer" ".format = \"1\"" &&
	damaged "its device is \"CPU\"" ".device = \"CPU\"" &&
	damaged "a job has 1 to 1024 ranks" ".ranks = 1025" &&
	damaged "by_rank and timelines" "del(.timelines[7])" &&
	damaged "pairs\[0\]: the job has no such rank" ".traffic.pairs[0][1] = 8" &&
	damaged "timelines\[2\]: .*kernel that is not listed" ".timelines[2].spans[0][1] = 2"
'

test_expect_success 'no output overwrites the report, and a failed write is an error' '
	cp eight.json kept.json && ln -s kept.json link &&
	refuses 1 "would overwrite the report" --html=link kept.json && test_cmp eight.json kept.json &&
	refuses 2 "as in --html=FILE" --html kept.json eight.json && test_cmp eight.json kept.json &&
	refuses 1 "cannot write /dev/full: No space" --trace=/dev/full eight.json &&
	test_expect_code 1 rhac report eight.json >/dev/full
'

test_expect_success 'bad usage is refused' '
	refuses 2 "give one report" &&
	refuses 2 "bad option --htlm" --htlm eight.json &&
	refuses 2 "bad option -x" -x eight.json &&
	refuses 2 "needs a number or a name" eight.json --kernel &&
	refuses 2 "goes with no other option" --kernel=1 --all eight.json &&
	refuses 2 "a file each" --html=one --trace=one eight.json
'

test_done
