# shellcheck shell=bash
# Folders, messages and prerequisites that every script shares.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cache=$(realpath -m "${PETREL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/petrel}")
# Venvs are shared between checkouts; build folders are not.
work=$cache/builds/${root##*/}-$(sha256sum <<<"$root" | cut -c1-8)

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/cargo}
# Keeps bytecode out of the source folder. Python must be free to write it there, or every process
# would compile the standard library again.
export PYTHONPYCACHEPREFIX=$cache/pycache
unset PYTHONDONTWRITEBYTECODE

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $*"
  exit 1
}

# Prints the comment that opens the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

# require COMMAND:PACKAGE...
# Installs the Debian package of each missing command. A name that ends in .h or .hpp is a header.
require() {
  local need name missing=()
  for need; do
    name=${need%%:*}
    if [[ $name == *.h || $name == *.hpp ]]; then
      c++ -E -xc++ -include "$name" - </dev/null &>/dev/null
    else
      PATH=$PATH:/usr/sbin:/sbin command -v "$name" >/dev/null
    fi || missing+=("${need#*:}")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || die "packages are missing. Run: sudo apt-get install ${missing[*]}"
  say "Installing ${missing[*]}"
  # Stages run side by side, and apt does not wait for its own locks.
  local apt=(flock /etc/apt env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  "${apt[@]}" update >&2 || die "could not update the package lists"
  "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null ||
    die "could not install ${missing[*]}"
}

# pinned_venv NAME FINISH PINS...
# Sets $venv to a venv that holds the given files of scripts/pins, creating it on first use.
# FINISH is a command that gets the new venv as its argument.
pinned_venv() {
  local name=$1 finish=$2 pins=() file
  for file in "${@:3}"; do pins+=("$root/scripts/pins/$file.txt"); done
  require python3:python3 flock:util-linux
  venv=$cache/venvs/$name-$({ python3 -VV; declare -f "$finish" || true; cat "${pins[@]}"; } | sha256sum | cut -c1-8)
  mkdir -p "$cache/venvs"
  (
    flock 9
    [[ -e $venv/.complete ]] && exit
    python3 -c 'import ensurepip' 2>/dev/null || require python3-venv:python3-venv
    say "Installing $name into $venv"
    python3 -m venv --clear "$venv" &&
      env -u PYTHONPATH "$venv/bin/pip" install --quiet --disable-pip-version-check "${pins[@]/#/--requirement=}" >&2 &&
      "$finish" "$venv" &&
      touch "$venv/.complete"
  ) 9>"$venv.lock" || die "could not install $name"
}

# Installs what the Rust workspace needs to build.
require_core_tools() { require cargo:cargo c++:g++ pkg-config:pkgconf openssl/ssl.h:libssl-dev; }

# Installs what the test hosts of test/harness need.
require_network_tools() {
  require ip:iproute2 nft:nftables ethtool:ethtool sysctl:procps unshare:util-linux mount:mount
}

# Installs what delays a link, in test/faults/links.py.
require_delay_tools() { require vde_switch:vde-switch wirefilter:vde-wirefilter; }
