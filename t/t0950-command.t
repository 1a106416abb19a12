#!/bin/bash
# shellcheck disable=SC2016,SC2034
test_description='rhac: help, version, info, misspelt variables and completion'
# shellcheck source=t/lib/setup.sh
. "$(dirname "$0")/lib/setup.sh"

export SLURM_CONF=$PWD/slurm.conf
COMMANDS=$(rhac --help | sed -nE 's/^  ([a-z]+) .*/\1/p')
VERSION=$(sed -n 's/^#define PACKAGE_STRING "\(.*\)"/\1/p' "$RHAC_TEST_BUILDDIR/config.h")
RHACD=$(find "$RHAC_TEST_PREFIX" -name rhacd)

# shellcheck source=/dev/null
. "$(find "$RHAC_TEST_PREFIX" -path '*/bash-completion/completions/rhac')"

# offers EXPECTED WORD...: the words are split as bash does, and the cursor is after the last.
offers() {
	local COMP_WORDS=(rhac "${@:2}") COMP_CWORD=$(($# - 1)) COMPREPLY
	_rhac rhac
	echo "${COMP_WORDS[*]} -> ${COMPREPLY[*]}"
	[ "${COMPREPLY[*]}" = "$1" ]
}

test_expect_success 'every command has --help and --version' '
	test "$(echo "$COMMANDS" | grep -cxE "run|mapa|doctor|info")" = 4 &&
	for command in $COMMANDS; do
		rhac "$command" --help >out && grep -i "^usage: rhac $command" out &&
		test "$(rhac "$command" --version)" = "$VERSION" || return 1
	done &&
	test "$(rhac --version)" = "$VERSION" && test "$(rhac run -n 2 --version)" = "$VERSION" &&
	"$RHACD" --help | grep "^usage: rhacd" && test "$("$RHACD" --version)" = "$VERSION"
'

test_expect_success 'the --version of the user'\''s command stays its own' '
	rhac run -n 1 env --version >out && grep coreutils out
'

test_expect_success 'bad arguments give 2, and output that is lost gives 1' '
	test_expect_code 2 rhac 2>err && grep "^usage" err &&
	test_expect_code 2 rhac dokter 2>err && grep "unknown command .dokter." err &&
	test_expect_code 2 rhac info all 2>err && grep "does not take .all." err &&
	test_expect_code 2 rhac doctor --fix &&
	test_expect_code 1 rhac info >/dev/full 2>err && grep "No space left" err
'

test_expect_success 'info gives the build, and the folders of a moved tree' '
	rhac info >out && cat out && test "$(head -1 out)" = "$VERSION" &&
	grep -E "^  CUDA +$("$NVCC" --version | sed -n "s/.*release \([0-9.]*\).*/\1/p")$" out &&
	grep -E "^  Open MPI +$(mpirun --version | sed -n "1s/.* //p")$" out &&
	grep -Fx "  plugins    $(readlink -f "$RHAC_TEST_PLUGINDIR")/" out
'

test_expect_success 'it lists every setting' '
	rhac run --help | grep -o "RHAC_[A-Z_]*" >expected && grep RHAC_SPLIT expected &&
	sed -n "/^Settings/,/^$/p" out | grep -o "^  RHAC_[A-Z_]*" | tr -d " " >actual &&
	test_cmp expected actual
'

test_expect_success 'with its value, and where that comes from' '
	echo "Split=never Memory=2G" >rhac.conf &&
	RHAC_SPLIT=always RHAC_CHECK= rhac info >out && cat out && rm rhac.conf &&
	grep -Fx "  RHAC_SPLIT=always (environment)" out &&
	grep -Fx "  RHAC_MEMORY=2G (rhac.conf, under Slurm only)" out &&
	grep -Fx "  RHAC_CHECK=0 (default)" out && grep -Fx "  RHAC_REPORT is not set" out
'

test_expect_success 'it marks bad values and stray variables, and prints them as text' '
	test_expect_code 1 env RHAC_SPLIT="$(printf "a\033b")" RHAC_CHEK=1 RHAC_LOUD=1 rhac info >out &&
	grep -F "RHAC_SPLIT=a?b (the value is" out && grep -x "  RHAC_LOUD" out &&
	grep -Fx "  RHAC_CHEK: did you mean RHAC_CHECK?" out && ! grep RHAC_TEST out &&
	echo Split=often >rhac.conf && test_expect_code 1 rhac info 2>err && rm rhac.conf &&
	grep "rhac.conf, line 1: Split" err
'

test_expect_success 'a job suggests the setting for a misspelt variable once, and goes on' '
	RHAC_SPILT=never RHAC_ROOT=/opt rhac run -n 3 sh -c "env true; echo ran" >out 2>err &&
	test "$(cat out)" = ran &&
	test "$(cat err)" = "rhac: RHAC_SPILT is not a setting, and is ignored: did you mean RHAC_SPLIT?"
'

test_expect_success 'bash completes commands, options and choices' '
	complete -p rhac | grep -e "-F _rhac" &&
	offers doctor do && offers --version --v && offers --json mapa --j && offers --help info --h &&
	offers "--split= --staged" run -n 2 --s && offers --ranks= run --split = auto --ra &&
	offers "auto always never" run --split = && offers "auto always" run --split = a &&
	offers "cuda cpu" run --check --device c && offers "0 1" run --check = &&
	offers --html report --ht && offers "" report --html =
'

test_expect_success 'and then the user'\''s command, whose arguments it leaves to bash' '
	mkdir bin && touch bin/own-program && chmod +x bin/own-program && PATH=$PWD/bin:$PATH &&
	offers own-program run -n 2 own-pr && offers own-program run --split = auto -- own-pr &&
	offers "" run -n 2 own-program --s && offers "" run -n own-pr && offers "" mapa own-pr
'

test_done
