#!/bin/bash
# Builds RHAC and runs `make check` on Debian 13 (Slurm 24.11, Open MPI 5, LLVM 19), as root.
#
#   check-debian13.sh DIR [MAKE_ARGUMENT...]     e.g.  check-debian13.sh /var/tmp/trixie
#
# DIR is bootstrapped on the first run and reused afterwards. The build is in DIR/build.
# debian-root.sh lists the settings.
set -euo pipefail

PACKAGES=(build-essential autoconf automake libtool pkgconf llvm-19-dev libopenmpi-dev openmpi-bin
	libpmix-dev libzstd-dev liblz4-dev libjansson-dev libelf-dev libsodium-dev libkmod-dev libcmocka-dev
	libslurm-dev slurmd slurmctld slurm-client slurm-wlm-basic-plugins munge
	sharness jq iproute2 procps python3 groff-base)

[ $# -ge 1 ] || { echo "usage: check-debian13.sh DIR [MAKE_ARGUMENT...]" >&2 && exit 1; }
source=$(dirname "$(readlink -f "$0")")/..
root=$1
shift

inside() {
	SUITE=trixie "$source/contrib/debian-root.sh" "$root" "$@"
}

inside mkdir -p /src /build
git -C "$source" ls-files -z --cached --others --exclude-standard |
	tar -C "$source" --null --ignore-failed-read -T - -c | tar -C "$root/src" -x
inside apt-get update -qq
inside apt-get install -y -qq --no-install-recommends "${PACKAGES[@]}"
inside sh -ec 'cd /src && ./autogen.sh && cd /build &&
	/src/configure --enable-werror --prefix=/opt/rhac --with-cuda=/opt/cuda &&
	make check "$@"' sh "$@"
