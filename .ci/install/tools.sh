set -euo pipefail
command -v git >/dev/null && command -v flock >/dev/null && exit
apt-get update -qq && apt-get install -y -qq git util-linux
