# Functions shared by the scripts, which first set $root to the top of the checkout.

# Exits with a one-line message unless the compiler and CMake are new enough. Debian 12's are not, so
# no script installs them.
check_toolchain() {
    compiler=${CC:-cc}
    problems=
    if ! compiler_version=$($compiler -dumpversion 2>/dev/null); then
        problems="$compiler is missing"
    elif ! printf '#if __GNUC__ < 16 && __clang_major__ < 22\n#error\n#endif\n' |
        $compiler -E - >/dev/null 2>&1; then
        problems="$compiler is version $compiler_version"
    fi
    cmake_version=$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p')
    if [ -z "$cmake_version" ]; then
        problems="${problems:+$problems and }cmake is missing"
    elif ! printf '4.4\n%s\n' "$cmake_version" | sort --version-sort --check=quiet; then
        problems="${problems:+$problems and }cmake is version $cmake_version"
    fi
    [ -n "$problems" ] || return 0
    echo "ctfkit needs GCC 16 or Clang 22 (set CC to choose) and CMake 4.4, but $problems." >&2
    exit 1
}

# install_packages JOB...: see scripts/packages.
install_packages() {
    packages=$(for job; do sed -n "s/^$job //p" "$root/scripts/packages"; done | xargs)
    if ! grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
        echo "This is not Debian 12, so nothing is installed for you." >&2
        echo "You need your system's equivalents of: $packages" >&2
        return
    fi
    missing=
    for package in $packages; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    echo "Installing with ${as_root:+sudo }apt-get:$missing" >&2
    $as_root apt-get update -qq >&2
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends $missing >&2
}

# build_preset PRESET [CMAKE OPTION]...: configures and builds; prints the log only on failure.
build_preset() (
    preset=$1
    shift
    cd "$root"
    echo "Building the preset $preset" >&2
    cmake --preset "$preset" --log-level=WARNING "$@" >/dev/null
    log=$(cmake --build --preset "$preset" --parallel "$(nproc)") ||
        { printf '%s\n' "$log" | tail -n 50 >&2; exit 1; }
)

# Debian 12 has few of the Python packages, so they come from conda-forge, or else from pip.
# Sets $tools to their prefix.
install_python_tools() {
    tools=$root/build-test/python
    PATH=$PATH:$tools/bin
    packages="ruff mypy scikit-build-core pyarrow pandas polars distributed"
    [ "$(cat "$tools/installed" 2>/dev/null)" != "$packages" ] || return 0
    echo "Installing Python packages in $tools" >&2
    rm -rf "$tools"
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$tools" --override-channels \
            --channel conda-forge python=3.11 pip $packages python-duckdb dask-core matplotlib-base >&2
    else
        (install_packages pip)
        python3 -m venv "$tools"
        "$tools/bin/python" -m pip install --quiet $packages duckdb dask matplotlib >&2
    fi
    echo "$packages" >"$tools/installed"
}
