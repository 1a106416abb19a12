#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='every way to the driver leads to the client, or the job says that it did not'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"
# shellcheck source=t/lib/runtime.sh
. "$RHAC_TEST_SRCDIR/t/lib/runtime.sh"

SOURCES=$RHAC_TEST_SRCDIR/t/t0390
LIB=$RHAC_TEST_LIBDIR
CLIENT=$LIB/libcuda.so.1
OPENS=$RHAC_TEST_PROGRAMS/opens

# compile OUTPUT SOURCE [FLAG...]
compile() {
	LD_PRELOAD='' cc -D_GNU_SOURCE -o "$1" "$SOURCES/$2" "${@:3}"
}

library() {
	compile "$1" library.c -shared -fPIC "${@:2}"
}

# Runs a command under the auditor alone, as a job whose driver is ./new/libcuda.so.1 would.
audited() {
	env LD_AUDIT="$LIB/audit.so" RHAC_JOB_DRIVER="$PWD/new/libcuda.so.1" "$@"
}

# prints LINE...: standard input is these lines.
prints() {
	printf '%s\n' "$@" >want && cat >got && test_cmp want got
}

# Apart from what the program itself says, there is one line, which matches.
says_once() {
	test "$(grep -c '^rhac: ' err)" = 1 && grep "^rhac: $1" err
}

test_expect_success 'set up drivers, links to them and a program that opens them' '
	mkdir new old plugin links cpu &&
	library new/libcuda.so.999.1 -DDRIVER -Wl,-soname,libcuda.so.1 &&
	ln -s libcuda.so.999.1 new/libcuda.so.1 && cp new/libcuda.so.999.1 old/renamed.so &&
	library plugin/libcuda.so -DDRIVER && ln -s ../new/libcuda.so.1 links/new.so &&
	ln -s "$LIB/cpudev.so" links/gpu.so && ln -s "$LIB/cpudev.so" cpu/libcuda.so.1 &&
	compile whose whose.c
'

test_expect_success 'what split kernels wrote is read right, however the driver was opened' '
	cp "$OPENS" . &&
	LD_LIBRARY_PATH=links:$LD_LIBRARY_PATH passes 2 ./opens \
		dlopen libcuda.so dlopen libcuda.so.1 dlopen libcuda.so.580.65.06 \
		dlopen "$(realpath "$LIB/cpudev.so")" dlopen links/gpu.so dlopen "$PWD/cpu/libcuda.so.1" \
		dlopen gpu.so dlmopen ./links/gpu.so dladdr libcuda.so &&
	all_split && test_must_be_empty err
'

test_expect_success 'another copy of the driver is replaced too, and so is one in a new namespace' '
	audited ./whose dlopen old/renamed.so cuInit dlmopen ./new/libcuda.so.1 cuInit |
		prints "$CLIENT" "$CLIENT"
'

test_expect_success UNSANITIZED 'a new namespace that asks for the name gets a client of its own' '
	audited ./whose dlmopen libcuda.so cuInit | prints "$CLIENT"
'

# ASan calls dlopen for the program, which gives $ORIGIN another meaning.
test_expect_success UNSANITIZED 'a path with $ORIGIN leads to the client'\''s functions' '
	audited ./whose dlopen "\$ORIGIN/links/new.so" cuInit | prints "$CLIENT"
'

test_expect_success 'a dependency is replaced, also with RPATH or by its path' '
	compile rpath whose.c -Wl,--no-as-needed,--disable-new-dtags,-rpath,new new/libcuda.so.1 &&
	compile by-path whose.c -Wl,--no-as-needed plugin/libcuda.so &&
	./rpath dlopen "" cuInit | prints new/libcuda.so.1 &&
	audited ./rpath dlopen "" cuInit | prints "$CLIENT" &&
	audited RHAC_JOB_DRIVER="$PWD/plugin/libcuda.so" ./by-path dlopen "" cuInit | prints "$CLIENT"
'

test_expect_success 'a call that only a newer driver has is absent' '
	./whose dlopen new/libcuda.so.1 cuFutureCall | prints new/libcuda.so.1 &&
	audited LD_LIBRARY_PATH=links ./whose dlopen new/libcuda.so.1 cuFutureCall \
		dlopen new.so cuFutureCall dlopen "" cuFutureCall | prints none none none
'

test_expect_success 'the client outlives dlclose' '
	audited ./whose closed libcuda.so cuInit | prints "$CLIENT"
'

test_expect_success 'a file that is no driver is left alone, whatever its name' '
	head -c 100 new/libcuda.so.1 >cut.so &&
	audited ./whose dlopen plugin/libcuda.so cuInit dlopen absent/libcuda.so.1 cuInit \
		dlopen ./cut.so cuInit dlopen ./links cuInit dlopen libcuda.so.old cuInit |
		prints plugin/libcuda.so none none none none
'

test_expect_success 'libraries with much thread-local storage start, once and as they were asked' '
	library small.so -DTLS_BYTES=3000 && library large.so -DTLS_BYTES=800000 &&
	printf "%s\n" "#!/bin/bash" "printf \"[%s]\" \"\$0\" \"\$@\" \"\$GLIBC_TUNABLES\"; echo" >script &&
	chmod +x script &&
	audited LD_PRELOAD=./small.so:./large.so GLIBC_TUNABLES=glibc.malloc.perturb=0 ./script "" "a b" |
		prints constructed constructed "[./script][][a b][glibc.malloc.perturb=0]" &&
	audited LD_PRELOAD=./large.so cat /proc/self/comm | prints constructed cat
'

test_expect_success 'a tool that wraps dlsym does not get in the way' '
	library wrapper.so -DWRAPPER &&
	passes 2 sh -c "LD_PRELOAD=\$LD_PRELOAD:./wrapper.so exec opens dlopen links/gpu.so" && all_split
'

test_expect_success 'the user'\''s own auditor still sees what the program asks for' '
	library auditor.so -DAUDITOR &&
	LD_AUDIT=./auditor.so passes 2 opens dlopen libcuda.so && all_split &&
	grep -x "asked for libcuda.so" err
'

test_expect_success 'with LD_AUDIT alone a program attaches, and every call is seen' '
	passes 2 env LD_PRELOAD="$SANITIZER_RUNTIME" opens dlopen links/gpu.so dlopen libcuda.so &&
	all_split && test_must_be_empty err
'

test_expect_success 'with LD_PRELOAD alone it runs on one GPU, and says so' '
	passes 2 env -u LD_AUDIT opens dlopen links/gpu.so && reports ".kernels == []" &&
	says_once "opens runs on one GPU: LD_AUDIT"
'

test_expect_success 'also if the job'\''s variables are gone' '
	passes 2 env -u RHAC_JOB_DRIVER -u RHAC_JOB_SOCKET LD_LIBRARY_PATH="$LIB:cpu" \
		opens dlopen links/gpu.so && says_once "opens runs on one GPU"
'

test_expect_success 'a CUDA program that is started with neither is named, once' '
	on 2 sh -c "env -i ./opens; env -u LD_PRELOAD -u LD_AUDIT opens; true" &&
	says_once "opens runs without RHAC"
'

test_expect_success 'also one that is found on the path, or that a shell starts' '
	on 1 sh -c "env -u LD_PRELOAD -u LD_AUDIT opens; true" && says_once "opens runs without RHAC" &&
	on 1 sh -c "unset LD_PRELOAD LD_AUDIT; opens 2>/dev/null; true" &&
	says_once "opens runs without RHAC"
'

! command -v python3 >/dev/null || test_set_prereq PYTHON
test_expect_success PYTHON 'or that Python starts, in either of its ways' '
	on 1 python3 -c "import subprocess; subprocess.run(\"./opens\", env={})" &&
	says_once "opens runs without RHAC" &&
	on 1 python3 -c "import os; os.posix_spawn(\"./opens\", [\"x\"], {}); os.wait()" &&
	says_once "opens runs without RHAC"
'

test_expect_success 'so is a program that opens the driver later, whoever started it' '
	compile lingers whose.c -Wl,--no-as-needed,-rpath,new new/libcuda.so.1 && mkfifo release &&
	{ on 1 sh -c "env -i sh -c \"./lingers dlopen ./release x; true\"; true" >log & } &&
	for try in $(seq 300); do grep -qs lingers err && break; sleep 0.1; done &&
	timeout 10 tee release </dev/null && wait $! && says_once "lingers runs without RHAC"
'

test_expect_success 'a command that fails on the CPU device is told what lost the environment' '
	test_expect_code 2 on 1 env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH:${CUDA_STUB%/*}/.." sh -c ./opens &&
	says_once "sh runs without RHAC"
'

test_expect_success 'a job that uses no CUDA is silent' '
	on 2 sh -c "uname && env -i uname && env -i sleep 0.3" && test_must_be_empty err
'

test_done
