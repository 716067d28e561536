# The agent clients that test/clients/real.sh runs, at the versions that docs/clients.md names.
set -euo pipefail
packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5"
home="${XDG_CACHE_HOME:-$HOME/.cache}/agent-runtime-test-clients"

command -v ip >/dev/null || { apt-get update -qq && apt-get install -y -qq iproute2; }
[ "$(cat "$home/installed" 2>/dev/null)" = "$packages" ] && exit

mkdir -p "$home/bin"
cd "$home"
echo '{"private": true}' >package.json
# No client may run here, outside the tests' network namespace, so their install scripts are skipped.
npm install --ignore-scripts --no-audit --no-fund $packages
arch=$(node -p process.arch)
ln -sf "../node_modules/@anthropic-ai/claude-code-linux-$arch/claude" "../node_modules/opencode-linux-$arch/bin/opencode" \
  ../node_modules/.bin/codex ../node_modules/.bin/gemini "$(node -p process.execPath)" bin/
echo "$packages" >installed
