# shellcheck shell=bash disable=SC2154 # ./dev sets $scratch and $cache.
# What tests/packages uses.

# need_debian_tree SUITE: makes $cache/trees/SUITE, a minimal Debian with systemd, from this
# machine's own mirror. The tests copy it.
need_debian_tree() {
  local tree=$cache/trees/$1 mirror
  [[ -e $tree.complete ]] && return
  need_packages debootstrap debian-archive-keyring
  say "Making a clean Debian $1"
  rm -rf "$tree"
  mkdir -p "$tree"
  mirror=$(debian_mirror)
  if [[ $mirror == mirror+file:* ]]; then # A list of mirrors, which only apt understands.
    mirror=${mirror#*:}
    mirror=$(grep -o -m 1 '^http[^[:space:]]*' "${mirror%/}")
  fi
  debootstrap --variant=minbase --include=systemd,dbus "$1" "$tree" "$mirror" \
    >"$scratch/debootstrap.log" 2>&1 || die "debootstrap failed: $(tail "$scratch/debootstrap.log")"
  rm "$tree"/var/cache/apt/archives/*.deb
  touch "$tree.complete"
}

# Exports where the tests find what isn't on PATH.
need_package_test_tools() {
  local suite kubernetes=1.34.3 spdx=0.8.5
  need_packages python3-pytest lintian systemd-container iproute2 util-linux unzip git curl procps \
    man-db pkg-config binutils cpio libcap2-bin openssl qemu-user skopeo umoci runc dnsmasq-base \
    libgtest-dev
  from_conda kubernetes-$kubernetes kubernetes-{server,client}=$kubernetes etcd=3.4.16
  from_conda spdx-tools-$spdx spdx-tools=$spdx python=3.12
  for suite in bullseye bookworm trixie; do need_debian_tree $suite; done
  need_last_release
  export CORECAST_KUBERNETES=$cache/kubernetes-$kubernetes/bin CORECAST_DEBIAN_TREES=$cache/trees \
    CORECAST_SPDX_VALIDATOR=$cache/spdx-tools-$spdx/bin/pyspdxtools CORECAST_LAST_RELEASE=$last_release
}
