# shellcheck shell=bash
# For the scripts that need rhac.ko, after setup.sh. It is loaded only in a QEMU guest, which boots
# the kernel that it was built for and has no network device.
#
# The guest sees this machine's files, read-only, under a layer in its own memory that takes its
# writes. Only the current folder is shared both ways. `modprobe rhac` works there.

PATH=$PATH:/usr/sbin:/sbin
: "${GUEST_MODULE:=$RHAC_TEST_BUILDDIR/src/driver/kbuild/rhac.ko}"

# Prints why no guest can run here, if so.
guest_obstacle() {
	local program release
	[ "$(uname -m)" = x86_64 ] || { echo "the guest needs an x86-64 host" && return; }
	[ -f "$GUEST_MODULE" ] || { echo "rhac.ko was not built: install linux-headers-amd64" && return; }
	for program in qemu-system-x86_64 busybox modprobe; do
		command -v $program >/dev/null || { echo "$program is not installed" && return; }
	done
	! ldd "$(command -v busybox)" >/dev/null 2>&1 || { echo "install busybox-static" && return; }
	release=$(guest_release)
	[ -r "/boot/vmlinuz-$release" ] || echo "cannot read /boot/vmlinuz-$release: install its linux-image"
}

guest_release() {
	modinfo -F vermagic "$GUEST_MODULE" | cut -d' ' -f1
}

guest_init() {
	cat <<-'EOT'
		#!/bin/busybox sh
		set -e
		/bin/busybox --install -s /bin
		for module in $(cat /modules); do insmod "$module"; done
		mkdir -p /host /layer /root
		options=trans=virtio,version=9p2000.L,msize=512000
		mount -t 9p -o $options,ro,cache=loose host /host
		mount -t tmpfs -o mode=755 layer /layer
		mkdir /layer/upper /layer/work
		mount -t overlay -o lowerdir=/host,upperdir=/layer/upper,workdir=/layer/work root /root
		mount -t proc proc /root/proc
		mount -t sysfs sysfs /root/sys
		mount -t devtmpfs dev /root/dev
		mkdir -p /root/dev/pts /root/dev/shm
		ln -s /proc/self/fd /root/dev/fd
		mount -t devpts devpts /root/dev/pts
		mount -t tmpfs shm /root/dev/shm
		mount -t tmpfs -o mode=755 run /root/run
		mount -t tmpfs -o mode=755 tmpfs /root/usr/lib/modules
		cp -R /lib/modules/* /root/usr/lib/modules
		folder=$(cat /folder)
		mount -t 9p -o $options shared "/root$folder"
		cp /bin/busybox /job /root/run
		ip link set lo up
		hostname guest
		exec switch_root /root /bin/bash /run/job
	EOT
}

# guest_job COMMAND...: what the guest's first process runs.
guest_job() {
	echo "cd ${PWD@Q} || /run/busybox poweroff -f"
	declare -px | grep -E '^declare -x (PATH|RHAC_[A-Z_]*)='
	echo "HOME=/root setsid -w ${*@Q} </dev/null >guest.out 2>&1"
	echo 'echo $? >guest.status; dmesg >guest.dmesg; /run/busybox poweroff -f'
}

# guest_initramfs FOLDER COMMAND...
guest_initramfs() {
	local root=$1 release file name
	release=$(guest_release)
	local modules=$root/lib/modules/$release
	mkdir -p "$root/bin" "$modules" && cp "$(command -v busybox)" "$root/bin" &&
		cp "$GUEST_MODULE" "/lib/modules/$release"/modules.{order,builtin,builtin.modinfo} "$modules" &&
		modprobe -S "$release" -a --show-depends virtio_pci 9pnet_virtio 9p overlay >"$root/needed" ||
		return
	while read -r file; do
		name=${file##*/}
		name=${name%.xz}
		case $file in
		*.xz) busybox xzcat "$file" ;;
		*) cat "$file" ;;
		esac >"$modules/$name" || return
		echo "/lib/modules/$release/$name"
	done < <(awk '$1 == "insmod" && !seen[$2]++ { print $2 }' "$root/needed") >"$root/modules"
	guest_init >"$root/init" && chmod +x "$root/init" && guest_job "${@:2}" >"$root/job" &&
		pwd -P >"$root/folder" && depmod -b "$root" "$release" &&
		(cd "$root" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null)
}

# guest_run COMMAND...: boots a guest, runs the command there as root in the current folder, and
# gives its output and status. PATH and the exported RHAC_* variables go with it. The kernel's log is
# left in guest.dmesg. GUEST_SECONDS, GUEST_MEMORY (MiB) and GUEST_CPUS set the guest's limits.
guest_run() {
	local share=local,security_model=none,multidevs=remap
	rm -rf guest.root guest.status guest.out guest.dmesg
	guest_initramfs "$PWD/guest.root" "$@" >guest.cpio || return
	timeout -k 5 "${GUEST_SECONDS:-300}" qemu-system-x86_64 -accel tcg -nic none -nodefaults \
		-cpu qemu64,+rdrand -display none -no-reboot \
		-smp "${GUEST_CPUS:-2}" -m "${GUEST_MEMORY:-1024}" \
		-serial file:guest.console -kernel "/boot/vmlinuz-$(guest_release)" -initrd guest.cpio \
		-append 'console=ttyS0 quiet panic=-1 oops=panic mitigations=off cryptomgr.notests' \
		-virtfs "$share,mount_tag=host,path=/,readonly=on" \
		-virtfs "$share,mount_tag=shared,path=${PWD//,/,,}" </dev/null
	[ ! -f guest.out ] || cat guest.out
	[ ! -s guest.status ] || return "$(cat guest.status)"
	echo "the guest did not finish; its console said:" >&2
	cat guest.console >&2
	return 1
}
