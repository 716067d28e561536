set -euo pipefail
# Signing keys for the provenance tests, shells for completion, and an emulator for the arm64 binary.
packages=(gnupg openssh-client zsh fish shellcheck file qemu-user libc6-arm64-cross)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
fi

command -v actionlint >/dev/null && command -v pyspdxtools >/dev/null && exit
prefix=/opt/release-checkers
# spdx-tools does not start on Python 3.15.
micromamba create -q -y -p "$prefix" -c conda-forge actionlint=1.7.12 spdx-tools=0.8.5 python=3.12
ln -sf "$prefix/bin/actionlint" "$prefix/bin/pyspdxtools" /usr/local/bin/
