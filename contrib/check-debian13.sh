#!/bin/bash
# Builds RHAC and runs `make check` on Debian 13 (Slurm 24.11, Open MPI 5, LLVM 19), as root.
#
#   check-debian13.sh DIR [MAKE_ARGUMENT...]     e.g.  check-debian13.sh /var/tmp/trixie
#
# DIR is bootstrapped on the first run and reused afterwards. The build is in DIR/build.
#
# MIRROR     the Debian mirror (default: the one that this machine's apt uses)
# CUDA_HOME  the CUDA toolkit, which is mounted read-only inside (default: where nvcc is)
set -euo pipefail

PACKAGES=(build-essential autoconf automake libtool pkgconf llvm-19-dev libopenmpi-dev openmpi-bin
	libpmix-dev libzstd-dev liblz4-dev libjansson-dev libelf-dev libsodium-dev libkmod-dev libcmocka-dev
	libslurm-dev slurmd slurmctld slurm-client slurm-wlm-basic-plugins munge
	sharness jq iproute2 procps python3)

die() {
	echo "check-debian13.sh: $*" >&2
	exit 1
}

inside() {
	env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive "$@"
}

apt_mirror() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

bootstrap() {
	local mirror
	[ ! -f "$root/.rhac-check" ] || return 0
	[ -z "$(ls -A "$root")" ] || die "$root is not empty, and this script did not finish making it"
	command -v debootstrap >/dev/null || die "install debootstrap"
	mirror=${MIRROR:-$(apt_mirror)}
	[ -n "$mirror" ] || die "apt knows no Debian mirror here: set MIRROR"
	debootstrap --variant=minbase trixie "$root" "$mirror"
	# Installing a daemon must not start it.
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod +x "$root/usr/sbin/policy-rc.d"
	: >"$root/.rhac-check"
}

# A mere chroot would forbid the user namespaces that some tests make.
enter_root() {
	local dir
	mount --bind "$root" "$root"
	for dir in dev proc sys; do mount --rbind "/$dir" "$root/$dir"; done
	mkdir -p "$root"/{opt/cuda,build}
	mount --bind -o ro "$cuda" "$root/opt/cuda"
	cd "$root"
	pivot_root . mnt
	hash -r
	umount --lazy /mnt
}

copy_source() {
	mkdir -p "$root/src"
	git -C "$source" ls-files -z --cached --others --exclude-standard |
		tar -C "$source" --null --ignore-failed-read -T - -c | tar -C "$root/src" -x
}

[ $# -ge 1 ] || die "usage: check-debian13.sh DIR [MAKE_ARGUMENT...]"
[ "$(id -u)" = 0 ] || die "debootstrap and chroot need root"
# Every mount is private to this run, and ends with it.
[ -n "${CHECK_UNSHARED:-}" ] || CHECK_UNSHARED=1 exec unshare --mount "$0" "$@"

source=$(dirname "$(readlink -f "$0")")/..
nvcc=$(PATH=$PATH:/usr/local/cuda/bin command -v nvcc || true)
# nvcc may be a script that starts the real one, which tells where it is.
cuda=${CUDA_HOME:-${nvcc:+$("$nvcc" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^.* _HERE_=//p' | sed -n 1p)/..}}
[ -x "$cuda/bin/nvcc" ] || die "no CUDA toolkit: set CUDA_HOME"
mkdir -p "$1"
root=$(readlink -f "$1")
shift

bootstrap
copy_source
enter_root
inside apt-get update -qq
inside apt-get install -y -qq --no-install-recommends "${PACKAGES[@]}"
inside sh -ec 'cd /src && ./autogen.sh && cd /build &&
	/src/configure --enable-werror --prefix=/opt/rhac --with-cuda=/opt/cuda &&
	make check "$@"' sh "$@"
