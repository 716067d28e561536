#!/bin/sh
# Records a store and a journal, and what this build prints for them, as test/fixtures/VERSION. Run it once for each
# release. It works in private namespaces, so that the fixture holds no path or name of the machine that made it.
set -eu
[ -n "${INSIDE:-}" ] || exec unshare -rmu env -i INSIDE=1 PATH=/usr/bin:/bin HOME=/srv sh "$0"
root=$(cd "$(dirname "$0")/../.." && pwd)
fixture=$root/test/fixtures/$("$root/agent-runtime" version)
hostname example
mount -t tmpfs tmpfs /srv
mkdir /srv/project "$fixture"
cp "$root/agent-runtime" "$root/examples/fix-the-bug/stand-in-agent.sh" "$root/examples/runs/approval.agent.yaml" /srv
cp -R "$root/examples/fix-the-bug/project/." /srv/project
cd /srv/project
export PATH="/srv:$PATH" AGENT_RUNTIME_STORE=/srv/state.db PAUSE=0

paused() { "$@" || [ $? = 3 ]; }
{
  agent-runtime governance init coder --budget calls=20 --budget mail=10
  agent-runtime governance exec coder --effect-id sent --charge mail=3 -- true
  agent-runtime governance exec coder --effect-id unknown --charge mail=2 -- false || true
  agent-runtime goal init --journal goal.json --id median --intent 'Make median.sh right' \
    --acceptance tests='The tests pass' --check tests='sh test/median.test.sh' --protect test
  paused agent-runtime goal drive --journal goal.json --agent coder --max-turns 1 --env PAUSE -- stand-in-agent.sh
  paused agent-runtime run start /srv/approval.agent.yaml --run-id release
  agent-runtime run approve release --response 'Ship it'
} >/dev/null 2>&1

key=$(agent-runtime goal list | sed 's/.*"key":"\([^"]*\)".*/\1/')
for command in "goal list" "goal history --key $key" "goal history --key $key --revision 2" "governance status coder" \
  "governance effects coder" "governance history coder" "run list" "run events release"; do
  echo "\$ $command"
  agent-runtime $command
done >"$fixture/printed.txt"
gzip -9n <"$AGENT_RUNTIME_STORE" >"$fixture/state.db.gz"
cp goal.json "$fixture"
