#!/bin/bash
# sanitized.sh RUNTIME TEST...: runs a test of a build with sanitizers, and fails it if any process
# made a report, whatever became of that process's status and output.
runtime=$1
shift

# Tests also run programs as other users.
work=$(mktemp -d)
reports=$work/reports
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir -m 1777 "$reports"

# These hang or fail with a sanitizer preloaded.
for name in ps pgrep groff chromium; do
	real=$(command -v $name) || continue
	printf '#!/bin/sh\nLD_PRELOAD= exec %s "$@"\n' "$real" >"$work/$name"
	chmod 755 "$work/$name"
done
PATH=$work:$PATH

export ASAN_OPTIONS=log_path=$reports/report:detect_stack_use_after_return=0:allocator_may_return_null=1
export UBSAN_OPTIONS=log_path=$reports/report:print_stacktrace=1
export TSAN_OPTIONS=log_path=$reports/report:${TSAN_OPTIONS:-}
if [[ $1 = *.t && $runtime = *asan* ]]; then
	# ASan watches the heap of CUDA programs and of Slurm only if it is loaded first. Their leaks
	# are not RHAC's, and some tests crash them on purpose.
	ASAN_OPTIONS+=:verify_asan_link_order=0:detect_leaks=0:handle_segv=0 LD_PRELOAD=$runtime "$@"
else
	ASAN_OPTIONS+=:detect_leaks=1 "$@"
fi
status=$?

if [ -n "$(ls -A "$reports")" ]; then
	tail -v -n 80 "$reports"/* | sed 's/^/# /'
	echo 'Bail out! a sanitizer made a report'
	exit 1
fi
exit $status
