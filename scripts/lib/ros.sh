# shellcheck shell=bash
# Selects a ROS 2 and builds against it. Source this file, then call use_ros.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Prints the distro of the ROS 2 that is sourced in this shell, if there is one.
sourced_distro() {
  [[ -z ${AMENT_PREFIX_PATH:-} ]] || printf '%s' "${ROS_DISTRO:-}"
}

# use_ros [DISTRO]
# Keeps the ROS 2 that is sourced, or else activates the pinned wheels (Jazzy by default).
# Sets $distro, and $workspace to the folder that holds colcon's build, install and log.
use_ros() {
  local sourced
  sourced=$(sourced_distro)
  distro=${1:-${sourced:-jazzy}}
  distro=${distro,,}
  if [[ -z $sourced ]]; then
    [[ $distro == jazzy || $distro == kilted ]] || die "unknown distro '$distro': choose jazzy or kilted"
    activate_wheels
  elif [[ $distro != "$sourced" ]]; then
    die "ROS 2 $sourced is sourced; for $distro, use a shell without it"
  fi
  # CMake caches where it found ROS, so each underlay gets a workspace of its own.
  workspace=$work/$distro-$(sha256sum <<<"${AMENT_PREFIX_PATH##*:}" | cut -c1-8)
  export PYTHONPATH=$root/test${PYTHONPATH:+:$PYTHONPATH}
}

activate_wheels() {
  pinned_venv "$distro" repair_wheels "$distro" pytest
  local libraries
  libraries=$(printf ':%s' "$venv"/lib/python3*/site-packages/ros_*.libs)
  export ROS_DISTRO=$distro ROS_VERSION=2 ROS_PYTHON_VERSION=3
  export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
  export AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv
  export LD_LIBRARY_PATH=$venv/lib$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  # Without this, the wheels restart Python with a library path of their own.
  export _ROS_WHEELS_BOOTSTRAP_COMPLETE=1
}

# The wheels' CMake files name paths and libraries of the machine that built them.
repair_wheels() {
  local python_headers numpy_headers
  # colcon warns about a prefix without these.
  touch "$1"/local_setup.{sh,bash} &&
    python_headers=$("$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))') &&
    numpy_headers=$("$1/bin/python" -c 'import numpy; print(numpy.get_include())') &&
    sed -i -E \
      -e "s|/opt/python/[^/]+/include/python3[0-9.]*|$python_headers|" \
      -e "s|/opt/python/[^/]+/lib/[^/]+/site-packages/numpy/_core/include|$numpy_headers|" \
      -e 's|"lttng-ust;|"|' \
      -e 's|/usr/lib64/libtinyxml2\.so;||' \
      "$1"/share/*/cmake/*__rosidl_generator_pyExport.cmake \
      "$1"/share/tracetools/cmake/*.cmake \
      "$1"/share/fast*/cmake/fast*-shared-targets.cmake
}

# colcon_build FOLDER [CMAKE_ARGUMENT...]
# Builds the package in FOLDER into the workspace, and adds the workspace to the environment.
colcon_build() {
  require c++:g++ make:make cmake:cmake colcon:python3-colcon-common-extensions
  if command -v ccache >/dev/null; then
    export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
  fi
  # colcon's default also limits the load, and so builds serially whenever anything else runs.
  export MAKEFLAGS=${MAKEFLAGS:--j$(nproc)}
  mkdir -p "$workspace"
  (cd "$workspace" && flock .lock colcon build --paths "$1" \
    --cmake-args --no-warn-unused-cli "${@:2}") >&2 || return
  use_workspace
}

# Builds rmw_petrel without its C++ tests.
build_petrel() {
  require_core_tools
  colcon_build "$root" -DBUILD_TESTING=OFF
}

# Adds whatever has been built so far to the environment.
use_workspace() {
  [[ -e $workspace/install/local_setup.bash ]] || return 0
  local -
  set +u
  # shellcheck source=/dev/null
  source "$workspace/install/local_setup.bash"
}
