# Shared by the scripts here. It leaves the shell in the project's root.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

BUILD_PACKAGES=(gcc libc6-dev meson pkgconf python3 protobuf-c-compiler libprotobuf-c-dev libuv1-dev libsqlite3-dev
    libyaml-dev libcurl4-openssl-dev libmicrohttpd-dev libjansson-dev libpcre2-dev libsodium-dev libseccomp-dev
    libgnutls28-dev libmnl-dev libidn2-dev libpsl-dev zlib1g-dev)

say() {
    printf '\n== %s\n' "$*"
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo --preserve-env=CI,DEBIAN_FRONTEND,RUNSC,SANDWATCH "$@"; fi
}

# Installs what is missing of the build's Debian packages and those named.
need() {
    local package missing=()
    for package in "${BUILD_PACKAGES[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing missing packages: ${missing[*]}"
    as_root apt-get update -qq
    DEBIAN_FRONTEND=noninteractive as_root apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build FOLDER [MESON OPTION...] shows output only if it fails.
build() {
    local folder=$1 output
    shift
    if [[ -f $folder/build.ninja ]]; then set -- --reconfigure "$@"; fi
    output=$(meson setup "$folder" "$@" 2>&1 && ninja -C "$folder" 2>&1) || {
        echo "$output"
        return 1
    }
}

# The Debian archive that this machine installs from.
debian_archive() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort -u | head -n 1
}

# install_from_conda NAME [PACKAGE...] does nothing where micromamba is absent.
install_from_conda() {
    local prefix=/var/tmp/sandwatch-$1
    if [[ ! -d $prefix/conda-meta ]] && command -v micromamba >/dev/null; then
        say "Installing $* from conda-forge into $prefix"
        micromamba create -y -q -p "$prefix" -c conda-forge "$@"
    fi
}

# Debian 13's, whichever release this is.
fetch_newer_runsc() {
    [[ ! -x build-runsc/usr/bin/runsc ]] || return 0
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/build-runsc/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/build-runsc/lists" -o "Dir::Cache=$PWD/build-runsc" -o "APT::Sandbox::User=$(id -un)")
    mkdir -p build-runsc/lists/partial
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_archive) trixie main" >build-runsc/sources.list
    (cd build-runsc && "${apt[@]}" update && "${apt[@]}" download runsc/trixie && dpkg-deb --extract runsc_*.deb .)
}
