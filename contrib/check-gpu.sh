#!/bin/bash
# Runs the workloads and test programs on a real GPU, which `make check` never uses. It prints TAP.
#
#   check-gpu.sh small|large [LAUNCHER...]
#
# LAUNCHER starts a job; without one, `rhac run` does, on 2, 3 and 8 ranks (small) or on 8 (large).
# It needs rhac and nvcc on PATH. Nothing here faults on purpose, or runs outside RHAC. Do not run
# it under MPS.
#
# PROGRAMS  a folder that keeps the compiled programs from one run to the next
set -euo pipefail

tests=$(dirname "$(readlink -f "$0")")/../t
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
programs=${PROGRAMS:-$work}
export PATH=$programs:$PATH RHAC_SPLIT=always RHAC_DEVICE=cuda XDG_CACHE_HOME=$work

# Each line: the digest (or - where a program only checks itself), then the command.
small() {
	cat <<-END
		0002e7d51aed7cb1 jacobi
		a77c5800e5e8246a gemm
		19a82e0b9c6af888 nbody
		a4063fcf8e599906 heat3d
		2f5bf349d71145db triad
		519014fa225dc562 spmv
		21a20fc4143402ee montecarlo
		db77eb89abf85f91 bfs
		7eebc938148db323 compact
		82588f455d910562 managed
		d835cf7c604dd4d9 libraries
	END
}

features() {
	printf -- '- %s\n' copies instructions spaces warps 'toolkit '{cub,cufft} \
		'order '{streams,callback,threads,errors,reset,fork,many,churn} \
		'merges '{integers,floats,read-too,stores,columns,mixed} \
		'state '{constants,variables,variables-after-reset,indices,shapes,prints} \
		'tuned '{counts,changes,shapes} \
		'between '{graph,texture,stream-ordered,mapped,volumes,pitched} \
		'unified '{random,threads,overlapped,system-calls,callback,nested,indices,hints}
}

# For 8 ranks with a cap of 48 MiB each.
capped() {
	echo d3934f370c544c47 jacobi 6144 3
	printf -- '- unified %s\n' large-managed large-in-turns room
}

large() {
	cat <<-END
		f54b556df13afc45 jacobi 16384 200
		893dd3806ef2bd51 gemm 8192 2
		1ba19f7fd3169e94 nbody 540672 2
		dba88353a8b1348e heat3d 640 200
		be8b27c1d3cee709 triad 268435456 100
		e75b45fc0be2ecdc spmv 16000000 200
		23e8aa36751f2559 montecarlo 100000000 10000
	END
}

build() {
	local name source libraries
	mkdir -p "$programs"
	for name in $({ small && features; } | cut -d' ' -f2 | sort -u); do
		source=$tests/workloads/$name.cu libraries=()
		[ -f "$source" ] || source=$tests/programs/$name.cu
		[[ $name != @(libraries|toolkit) ]] || libraries=(-lcublas -lcufft)
		[ -x "$programs/$name" ] ||
			nvcc -O2 -arch=sm_90 -I"$tests/workloads" -o "$programs/$name" "$source" "${libraries[@]}" &
	done
	wait
}

# job LIST LAUNCHER...: runs the list's commands one after another in one job.
job() {
	local list=$1 dir digest command verdict line=0
	shift
	dir=$(mktemp -d "$work/job.XXXXXX")
	"$list" | awk -v dir="$dir" '{ $1 = ""; print $0 " >" dir "/" NR " 2>&1" }' >"$dir/script"
	RHAC_REPORT=$dir/report "$@" timeout 200 sh "$dir/script" </dev/null || :
	while read -r digest command; do
		verdict='not ok'
		! grep -qs "^ok .*${digest#-}" "$dir/$((++line))" || verdict=ok
		echo "$verdict - $* $command"
		[ "$verdict" = ok ] || sed 's/^/# /' "$dir/$line" || :
	done < <("$list")
	jq -r '.kernels[] | "# \(.split_launches)/\(.launches) split: \(.name[:60]) \(.reason // "")"' \
		"$dir/report" || :
}

size=${1:-}
[[ $size == @(small|large) ]] || { echo "usage: check-gpu.sh small|large [LAUNCHER...]" >&2 && exit 2; }
shift
build
if [ $# != 0 ]; then
	job "$size" "$@" >"$work/tap"
elif [ "$size" = large ]; then
	job large rhac run -n 8 >"$work/tap"
else
	for ranks in 2 3 8; do job small rhac run -n $ranks >"$work/tap.$ranks" & done
	job small rhac run -n 3 --tune=always >"$work/tap.tuned" &
	job small rhac run -n 2 --check >"$work/tap.check" &
	job features rhac run -n 3 --tune=always >"$work/tap.direct" &
	job features rhac run -n 2 --staged --check >"$work/tap.staged" &
	job capped rhac run -n 8 --memory=48M >"$work/tap.capped" &
	wait
fi
cat "$work"/tap*
echo "1..$(cat "$work"/tap* | grep -c '^ok\|^not ok')"
! grep -q '^not ok' "$work"/tap*
