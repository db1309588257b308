#!/bin/sh
# Stands in for a coding agent. Its argument is the task.
set -eu

edit() {
  echo "agent: editing $1"
  cat > "$1"
  tries=0
  while [ -n "$(belay diff last)" ] && [ $((tries += 1)) -lt 100 ]; do
    sleep 0.1
  done
}

retry_with() {
  printf 'retry() {\n  for attempt in %s; do\n    "$@" && return\n  done\n  return 1\n}\n' "$1"
}

add_retries() {
  retry_with "1 2 3" | edit retry.sh
  belay note "Three attempts are enough; the server restarts within a second" > /dev/null
  belay checkpoint --goal "Retry failed requests" --next "Use retry in client.sh" > /dev/null
  printf '. ./retry.sh\n\nfetch() {\n  retry request "$1"\n}\n' | edit client.sh

  # Belay dies first, so it cannot see what follows.
  kill -KILL "$PPID"
  echo "agent: git reset --hard && git clean -fdx"
  git reset --quiet --hard
  git clean --quiet -fdx
}

hook() {
  printf '{"session_id": "demo", "hook_event_name": "%s", %s}' "$1" "$2" | belay hook claude-code
}

write() {
  echo "agent: editing $1"
  tool="\"tool_name\": \"Write\", \"tool_input\": {\"file_path\": \"$1\"}"
  hook PreToolUse "$tool" > /dev/null
  cat > "$1"
  hook PostToolUse "$tool" > /dev/null
}

tidy_up() {
  echo "person: Tidy up the client"
  hook UserPromptSubmit '"prompt": "Tidy up the client"' > /dev/null
  printf '# A tiny client\n\nIt retries failed requests.\n' | write README.md
  retry_with "1 2" | write retry.sh
  printf 'Requests are retried.\n' | write CHANGES.md
  echo "agent: done, and all tests pass"
  printf '%b\n' "$(hook Stop '"stop_hook_active": false' | sed 's/.*"reason":"//; s/"}$//')"
}

"$(echo "$1" | tr - _)"
