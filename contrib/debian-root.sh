#!/bin/bash
# Runs a command as root in a Debian system of its own, which is bootstrapped on the first run.
#
#   debian-root.sh DIR COMMAND...
#
# SUITE      the release to bootstrap (default: trixie, which is Debian 13)
# MIRROR     the Debian mirror (default: the one that this machine's apt uses)
# CUDA_HOME  the CUDA toolkit, which is mounted read-only at /opt/cuda (default: where nvcc is)
set -euo pipefail

die() {
	echo "debian-root.sh: $*" >&2
	exit 1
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
	debootstrap --variant=minbase "${SUITE:-trixie}" "$root" "$mirror" </dev/null >&2
	echo "127.0.0.1 localhost" >"$root/etc/hosts"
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
	mkdir -p "$root/opt/cuda"
	mount --bind -o ro "$cuda" "$root/opt/cuda"
	cd "$root"
	pivot_root . mnt
	hash -r
	umount --lazy /mnt
}

[ $# -ge 2 ] || die "usage: debian-root.sh DIR COMMAND..."
[ "$(id -u)" = 0 ] || die "debootstrap and chroot need root"
# Every mount is private to this run, and ends with it.
[ -n "${CHECK_UNSHARED:-}" ] || CHECK_UNSHARED=1 exec unshare --mount "$0" "$@"

nvcc=$(PATH=$PATH:/usr/local/cuda/bin command -v nvcc || true)
# nvcc may be a script that starts the real one, which tells where it is.
cuda=${CUDA_HOME:-${nvcc:+$("$nvcc" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^.* _HERE_=//p' | sed -n 1p)/..}}
[ -x "$cuda/bin/nvcc" ] || die "no CUDA toolkit: set CUDA_HOME"
mkdir -p "$1"
root=$(readlink -f "$1")
shift

bootstrap
enter_root
exec env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive "$@"
