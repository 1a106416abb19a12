# RHAC_SANITIZERS: the option of a build for testing. It goes before LT_INIT, and its flags go into
# CC, because libtool drops those that it does not know.
AC_DEFUN([RHAC_SANITIZERS], [
    AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
        [for testing, with CC=clang: use ASan and UBSan, and build the fuzzers; or use TSan])])
    AS_CASE([${enable_sanitizers:=no}],
        [no], [rhac_runtime=],
        [yes], [rhac_runtime=asan rhac_checks=address,undefined,fuzzer-no-link],
        [thread], [rhac_runtime=tsan rhac_checks=thread],
        [AC_MSG_ERROR([--enable-sanitizers takes no value, or "thread"])])
    AS_IF([test -n "$rhac_runtime"], [
        SANITIZER_RUNTIME=$($CC -print-file-name="libclang_rt.$rhac_runtime-$(uname -m).so")
        test -f "$SANITIZER_RUNTIME" ||
            AC_MSG_ERROR([--enable-sanitizers needs CC=clang, and libclang-rt-dev])
        CC="$CC -fsanitize=$rhac_checks -fno-sanitize-recover=all -fno-omit-frame-pointer"
        CC="$CC -shared-libsan -Qunused-arguments"
        LDFLAGS="$LDFLAGS -Wl,-rpath,$(dirname "$SANITIZER_RUNTIME")"])
    AS_IF([test "$rhac_runtime" = asan], [
        CC="$CC -fsanitize-coverage-allowlist=$(cd "$srcdir" && pwd)/t/fuzz/covered.txt"
        AC_DEFINE([RHAC_ASAN], [1], [Built with AddressSanitizer.])])
    AC_SUBST([SANITIZER_RUNTIME])
    AC_SUBST([LIBFUZZER], [-fsanitize=fuzzer])
    AM_CONDITIONAL([HAVE_FUZZERS], [test "$rhac_runtime" = asan])])
