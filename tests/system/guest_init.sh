#!/bin/bash
# The first process of the guest that scripts/on-nfs starts.
#   guest_init.sh REPOSITORY NFS_VERSION COMMAND...
repository=$1 version=$2
shift 2
export PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp LANG=C.UTF-8 USER=root NO_COLOR=1

enable_controllers() { sed -E "s/[a-z]+/+&/g" "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

mount_all() {
  mount -t proc proc /proc
  mount -t sysfs sysfs /sys
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir -p /dev/shm /dev/pts
  ln -s /proc/self/fd /dev/fd
  for stream in 0:stdin 1:stdout 2:stderr; do ln -s "fd/${stream%:*}" "/dev/${stream#*:}"; done
  mount -t devpts devpts /dev/pts
  for folder in /run /tmp /dev/shm /var/lib/nfs; do mount -t tmpfs tmpfs $folder; done
  mkdir -p "$repository"
  [[ -d $repository/tests ]] || mount -t hostfs -o "$repository" none "$repository"
  hostname localhost
  ip link set lo up
  enable_controllers /sys/fs/cgroup
  mkdir /sys/fs/cgroup/system.slice
  enable_controllers /sys/fs/cgroup/system.slice
}

serve() {
  mkdir -p /run/{bin,export,lib,rpcbind} /var/lib/nfs/{sm,sm.bak,v4recovery}
  ln -s /usr/lib/uml/modules /run/lib/modules
  modprobe --dirname /run --all nfsd nfsv3 nfsv4
  mkfs.ext4 -q -E lazy_itable_init=1,lazy_journal_init=1 /dev/ubdb
  mount -o noinit_itable /dev/ubdb /run/export
  chmod 1777 /run/export
  mount -t nfsd nfsd /proc/fs/nfsd
  touch /var/lib/nfs/etab
  rpcbind
  rpc.statd --no-notify
  exportfs -i -o rw,no_root_squash,no_subtree_check,fsid=0,insecure 127.0.0.1:/run/export
  # To NFS 4, all of these mounts are one client, so it would never recall a delegation from one for another.
  echo 0 >/proc/sys/fs/leases-enable
  rpc.nfsd --grace-time 10 --lease-time 10 8
  rpc.mountd 2>/dev/null # It misses IPv6.
}

connect() {
  local export=/
  [[ $version != 3 ]] || export=/run/export
  # `as-node COMMAND...` runs the command as another client.
  cat >/run/bin/as-node <<END
#!/bin/sh
exec unshare --mount sh -c 'mount -t nfs -o vers=$version,nosharecache 127.0.0.1:$export /mnt && cd "\$PWD" && exec "\$@"' sh "\$@"
END
  cat >/run/bin/slurmd <<'END'
#!/bin/sh
cd / && exec unshare --uts sh -c 'hostname "${3:-none}" && exec as-node /usr/sbin/slurmd "$@"' sh "$@"
END
  chmod +x /run/bin/*
  mount -t nfs -o "vers=$version" "127.0.0.1:$export" /mnt
}

(
  set -e
  mount_all
  serve
  connect
  cd "$repository"
  dmesg --console-off
  "$@"
)
echo "The command has ended with status $?."
sleep 1
echo o >/proc/sysrq-trigger
sleep 60
