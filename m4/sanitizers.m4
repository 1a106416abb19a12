# RHAC_SANITIZERS: the option of a build for testing. It goes before LT_INIT, and its flags go into
# CC, because libtool drops those that it does not know.
AC_DEFUN([RHAC_SANITIZERS], [
    AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
        [for testing: ASan, UBSan and the fuzzers, with CC=clang; or TSan, with GCC])])
    AS_CASE([${enable_sanitizers:=no}], [no], [],
        [yes], [
            SANITIZER_RUNTIME=$($CC -print-file-name="libclang_rt.asan-$(uname -m).so")
            test -f "$SANITIZER_RUNTIME" ||
                AC_MSG_ERROR([--enable-sanitizers needs CC=clang, and libclang-rt-dev])
            CC="$CC -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
            CC="$CC -fsanitize-coverage-allowlist=$(cd "$srcdir" && pwd)/t/fuzz/covered.txt"
            CC="$CC -fno-omit-frame-pointer -shared-libsan -Qunused-arguments"
            LDFLAGS="$LDFLAGS -Wl,-rpath,$(dirname "$SANITIZER_RUNTIME")"
            AC_DEFINE([RHAC_ASAN], [1], [Built with AddressSanitizer.])],
        [thread], [
            SANITIZER_RUNTIME=$($CC -print-file-name=libtsan.so)
            test -f "$SANITIZER_RUNTIME" || AC_MSG_ERROR([--enable-sanitizers=thread needs GCC's libtsan])
            # Call stacks would need a TSan fiber for each thread of a kernel, at 1 ms apiece.
            CC="$CC -fsanitize=thread -Wno-tsan --param=tsan-instrument-func-entry-exit=0"],
        [AC_MSG_ERROR([--enable-sanitizers takes no value, or "thread"])])
    AC_SUBST([SANITIZER_RUNTIME])
    AC_SUBST([LIBFUZZER], [-fsanitize=fuzzer])
    AM_CONDITIONAL([HAVE_FUZZERS], [test "$enable_sanitizers" = yes])])
