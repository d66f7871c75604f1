#!/bin/bash
# Installs the last commit in fresh debootstrap roots, as a new user would.
# usage, as root: run.sh [SUITE]
set -euo pipefail
here=$(dirname "$(realpath "$0")")
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
suite=${1:-$release}

# Every mount is made in a namespace that ends with this script.
if [ $$ != 1 ]; then
    top=$(mktemp -d /var/tmp/box-install-XXXXXX)
    trap 'rm -rf --one-file-system "$top"' EXIT
    unshare --mount --pid --mount-proc --kill-child env top="$top" "$0" "$suite"
    exit
fi
cd "$top"
umask 022

# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $release" 'Component: main' | sed -n 1p)
[ -n "$mirror" ] || { echo "apt has no source for $release main: add one" >&2 && exit 1; }

make_roots() {
    local proxy=${http_proxy:-}
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    http_proxy=$proxy debootstrap --variant=minbase --include=sudo "$suite" source "$mirror"
    {
        apt-config dump | sed -n '/^Acquire::\(Check-\|https\?::Proxy\)/p'
        [ -z "$proxy" ] || echo "Acquire::http::Proxy \"$proxy\";"
    } >source/etc/apt/apt.conf.d/mirror
    echo force-unsafe-io >source/etc/dpkg/dpkg.cfg.d/throw-away
    cp /etc/hosts source/etc
    chroot source useradd --create-home --shell /bin/bash tester
    echo 'tester ALL=(ALL) NOPASSWD: ALL' >source/etc/sudoers.d/tester
    # Only apt reaches the network.
    printf '#!/bin/sh\nexec nsenter --net=/run/apt-network /usr/bin/apt-get "$@"\n' \
        >source/usr/local/bin/apt-get
    chmod 755 source/usr/local/bin/apt-get
    touch source/run/apt-network
    cp "$here/steps.sh" source/srv
    cp -a source package
    git clone --quiet --bare --no-local "$here/../.." source/srv/box.git
    chroot source chown -R tester /srv/box.git
}

# The kernel refuses user namespaces below a chroot, so the folder becomes a namespace's own root.
# No /sys is mounted, which keeps packages from loading AppArmor profiles.
enter() {
    mount --bind "$1" "$1"
    cd "$1"
    mount --bind /proc/1/ns/net run/apt-network
    mount -t proc proc proc
    mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
    ip link set lo up
    pivot_root . mnt
    exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 TERM=xterm sh -ec \
        "umount --lazy /mnt; exec runuser --login tester -c 'bash /srv/steps.sh $2'"
}

in_root() {
    unshare --mount --net --pid --kill-child bash -ec "$(declare -f enter); enter $1 $2"
}

passed=0
step() {
    local start=$SECONDS status
    set +e
    (set -e && "$@") >log 2>&1 </dev/null
    status=$?
    set -e
    if [ $status != 0 ]; then
        tail -n 60 log
        printf 'FAILED %s\n%d passed, 1 failed\n' "${*: -1}" $passed
        exit 1
    fi
    echo "ok     ${*: -1} ($((SECONDS - start)) s)"
    passed=$((passed + 1))
}

step make_roots
step in_root source make_run_opens_a_box
step in_root source make_install_gives_a_working_box
step in_root source make_deb_is_lintian_clean
cp source/home/tester/box/build/*.deb package/srv/box.deb
step in_root package the_package_alone_runs_a_box
step in_root package setuid_survives_an_upgrade
step in_root package the_profile_is_linked_only_if_the_parser_takes_it
step in_root package purging_leaves_nothing
echo "$passed passed, 0 failed"
