# shellcheck shell=bash
# Sourced by the scripts that install and build, from the top of the repository.

BUILD_PACKAGES=(gcc g++ libc6-dev make cmake pkg-config openmpi-bin libopenmpi-dev libhdf5-openmpi-dev libhwloc-dev
    liburing-dev libinih-dev libjansson-dev libxxhash-dev libsleef-dev libpng-dev libtiff-dev libcsv-dev
    libsegyio-dev libnetcdf-mpi-dev libkissfft-dev)

# Installs those of BUILD_PACKAGES and of the arguments that are missing. Without root it says what to install, and fails.
install_packages() {
    local wanted=("${BUILD_PACKAGES[@]}" "$@") missing=() present package
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu. Going on as if its own versions of these were installed: ${wanted[*]}" >&2
        return
    fi
    present=$(dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed//p' | tr ' ,' '\n')
    for package in "${wanted[@]}"; do
        grep -qxF -- "$package" <<<"$present" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" -ne 0 ]; then
        echo "Some packages are missing. Install them, and run this again:" >&2
        echo "    sudo apt-get update && sudo apt-get install --no-install-recommends ${missing[*]}" >&2
        return 1
    fi
    echo "Installing ${missing[*]}"
    apt-get -qq update || echo "Going on with the package lists at hand" >&2
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# build FOLDER [TARGET...]
build() {
    local targets=("${@:2}")
    cmake --build "$1" --parallel "$(nproc)" --target "${targets[@]:-all}"
}

# Lets Open MPI run as root, who installs packages in a container, and with more ranks than cores. As flags, these would
# stop the mpirun of MPICH.
allow_any_ranks() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe # from Open MPI 5
}
