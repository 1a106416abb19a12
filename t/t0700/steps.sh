#!/bin/bash
# Runs in the guest. Each step leaves its output in NAME.out, and NAME.ok if it passed.
set -u

step() {
	local start=$SECONDS
	"$@" >"$1.out" 2>&1 && : >"$1.ok"
	echo "$1 took $((SECONDS - start)) s"
}

load() {
	dmesg --clear && modprobe rhac && test "$(stat -c '%F %a %u' /dev/rhac)" = "character special file 600 0"
}

device() {
	"$RHAC_TEST_BUILDDIR/t/t0700/device"
}

module() {
	"$RHAC_TEST_BUILDDIR/src/runtime/paging/pager.test" 'module:*'
}

# Before Linux 6.4 it takes another way than on a newer host.
userfaultfd() {
	"$RHAC_TEST_BUILDDIR/src/runtime/paging/pager.test" 'userfaultfd:*'
}

workload() {
	RHAC_DEVICE=cpu timeout 200 rhac run -n 2 --split=always --report=workload.json managed
}

unload() {
	{ ! rmmod rhac; } </dev/rhac && rmmod rhac && test ! -e /dev/rhac
}

cycles() {
	local file
	file=$(modinfo -n rhac) && "$RHAC_TEST_BUILDDIR/t/t0700/device" --cycle "$file" 100
}

# Some tests end a process with SIGSEGV, which is no fault of the kernel's.
echo 0 >/proc/sys/debug/exception-trace

export CMOCKA_MESSAGE_OUTPUT=TAP
for name in load device module userfaultfd workload unload cycles; do
	step $name
done
