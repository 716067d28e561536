set -euo pipefail
command -v initdb >/dev/null && exit
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && exit
apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql
