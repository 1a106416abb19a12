#!/bin/sh
# Writes the C sources that follow from the CUDA toolkit.
#   generate.sh errors PREFIX   error_name(), from a preprocessed header on stdin
#   generate.sh stubs           a failing stand-in for each function in nm's listing on stdin
set -eu

case $1 in
errors)
    echo '#include "cpudev/errors.h"'
    echo 'const char *error_name(int code) { switch (code) {'
    sed -nE "s/^ *(($2)[A-Za-z0-9_]*) *= *([0-9]+).*/case \\3: return \"\\1\";/p" | grep .
    echo 'default: return 0; } }'
    ;;
stubs)
    # They are weak, so that the linker prefers the functions that exist.
    echo '#include "cpudev/cudart/unsupported.h"'
    sed -nE 's/^[0-9a-f]+ T ([A-Za-z0-9_]+).*/UNSUPPORTED(\1)/p' | grep .
    ;;
esac
