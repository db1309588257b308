#!/bin/sh
# Stands in for a coding agent.
set -eu

until_recorded() {
  tries=0
  while [ -n "$(belay diff last)" ] && [ $((tries += 1)) -lt 100 ]; do
    sleep 0.1
  done
}

echo "agent: writing retry.sh"
cat > retry.sh <<'END'
retry() {
  for attempt in 1 2 3; do
    "$@" && return
  done
  return 1
}
END
until_recorded

belay note "Three attempts are enough; the server restarts within a second" > /dev/null
belay checkpoint --goal "Retry failed requests" --next "Use retry in client.sh" > /dev/null

echo "agent: editing client.sh"
printf 'fetch() {\n  retry request "$1"\n}\n' > client.sh
until_recorded

# Belay dies first, so it cannot see what follows.
kill -KILL "$PPID"
echo "agent: git reset --hard && git clean -fdx"
git reset --quiet --hard
git clean --quiet -fdx
