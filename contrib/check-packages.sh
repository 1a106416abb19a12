#!/bin/bash
# Checks the ways to install RHAC, from the last commit. Run it as root.
#
#   check-packages.sh DIR [packages] [clone]      the default is both
#
# packages  builds the Debian packages in one Debian root. In another it installs them, sees that
#           DKMS builds the module, runs the demo, and purges them. They are left in DIR/packages.
# clone     runs `make install` in a git clone, deletes the clone, and runs the demo
#
# The roots are bootstrapped in DIR on the first run. debian-root.sh lists the settings.
# DEB_BUILD_OPTIONS=noopt makes both builds quicker.
set -euo pipefail

SLURM_PACKAGES=(slurmd slurmctld slurm-client munge iproute2 procps jq)

die() {
	echo "check-packages.sh: $*" >&2
	exit 1
}

### Inside a root, where /check holds a copy of this script

apt_get() {
	apt-get -qq -y --no-install-recommends "$@" >/dev/null
}

fresh_clone() {
	rm -rf /check/rhac
	apt_get update
	apt_get install git
	git -c advice.detachedHead=false clone -q /check/rhac.bundle /check/rhac
	cd /check/rhac
	apt_get build-dep ./
	/opt/cuda/bin/nvcc -O2 -arch=sm_75 -cudart shared -o /check/jacobi t/workloads/jacobi.cu
}

# demo CLUSTER_SCRIPT, as an ordinary user and with RHAC_PREFIX set
demo() {
	local work
	work=$(mktemp -d)
	chown nobody "$work"
	cd "$work"
	# shellcheck disable=SC2016
	DIR=$work/cluster HOME=$work RHAC_DEVICE=cpu \
		setpriv --reuid=nobody --regid=nogroup --clear-groups bash -ec '
			trap "$0 stop" EXIT
			$0 start
			$0 run rhac doctor
			$0 on n1 rhac doctor
			$0 run srun --rhac=8 --rhac-split=always --rhac-report=report.json /check/jacobi' "$1"
	jq -e '.ranks == 8 and .kernels[0].split_launches > 0' report.json
	cd /
	rm -r "$work"
}

build_packages() {
	rm -f /check/*.deb
	fresh_clone
	CUDA_HOME=/opt/cuda dpkg-buildpackage -b -us -uc
}

try_packages() {
	local packages=(/check/rhac_*.deb /check/rhac-slurm_*.deb /check/rhac-dkms_*.deb) module
	apt_get update
	apt_get purge '?name(^rhac)'
	apt_get install "${packages[0]}"
	rhac run -n 2 --device=cpu --split=always /check/jacobi
	apt_get install "${SLURM_PACKAGES[@]}" linux-headers-amd64
	apt_get install "${packages[@]:1}"
	dkms status rhac | grep ': installed'
	module=$(find /lib/modules -name 'rhac.ko*' | sed 1q)
	modinfo "$module" | grep vermagic
	RHAC_PREFIX=/usr RHAC_PLUGINS=$(dirname /usr/lib/*/slurm-wlm/spank_rhac.so) \
		demo /usr/share/doc/rhac-slurm/examples/cluster.sh
	apt_get purge rhac rhac-slurm rhac-dkms
	! find /usr /etc /var/lib/dkms -name '*rhac*' | grep . || die "purging left these behind"
}

try_clone() {
	local flags=()
	[[ $DEB_BUILD_OPTIONS != *noopt* ]] || flags=(CFLAGS=-O0)
	fresh_clone
	apt_get install "${SLURM_PACKAGES[@]}" openmpi-bin
	rm -rf /opt/rhac
	./autogen.sh
	./configure -q --prefix=/opt/rhac --with-cuda=/opt/cuda "${flags[@]}"
	make -s -j"$(nproc)" install >/dev/null
	cp contrib/cluster.sh /check/
	cd /
	rm -r /check/rhac
	RHAC_PREFIX=/opt/rhac demo /check/cluster.sh
}

### Outside

# in_root NAME FUNCTION [FILE...]: with copies of the files in /check.
in_root() {
	"$source/contrib/debian-root.sh" "$dir/$1" install -d /check
	install -t "$dir/$1/check" "$0" "${@:3}"
	"$source/contrib/debian-root.sh" "$dir/$1" env DEB_BUILD_OPTIONS="${DEB_BUILD_OPTIONS:-}" \
		"/check/$(basename "$0")" --inside "$2"
}

check_packages() {
	in_root builder build_packages "$dir/rhac.bundle"
	rm -rf "$dir/packages" "$dir"/user/check
	install -D -m 644 -t "$dir/packages" "$dir"/builder/check/*.deb
	in_root user try_packages "$dir"/packages/*.deb "$dir/builder/check/jacobi"
}

if [ "${1:-}" = --inside ]; then
	[ -f /.rhac-check ] || die "--inside is only for a root that debian-root.sh made"
	"$2"
	exit
fi
[[ $# -ge 1 && " ${*:2}" =~ ^(\ packages|\ clone|\ )+$ ]] ||
	die "usage: check-packages.sh DIR [packages] [clone]"
source=$(dirname "$(readlink -f "$0")")/..
mkdir -p "$1"
dir=$(readlink -f "$1")
shift
[ $# -gt 0 ] || set -- packages clone
git -C "$source" bundle create -q "$dir/rhac.bundle" HEAD
for part; do
	if [ "$part" = packages ]; then check_packages; else in_root builder try_clone "$dir/rhac.bundle"; fi
	echo "check-packages.sh: $part passed"
done
