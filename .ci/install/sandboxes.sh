set -euo pipefail
# Both sandbox providers, what their test images are made of, and `ip` for the MCP conformance suite's namespace.
packages=(bubblewrap podman runc busybox-static python3 iproute2)
dpkg -s "${packages[@]}" >/dev/null 2>&1 && exit
apt-get update -qq && apt-get install -y -qq --no-install-recommends "${packages[@]}"
