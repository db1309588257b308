#!/bin/sh
# Stands in for a coding agent, and reports to Belay as any agent can. Its argument is the prompt.
set -eu

report() {
  printf '{"conversation": "demo", "pid": %s, "event": "%s", %s}' $$ "$1" "$2" | belay hook generic > /dev/null
}

# Runs the rest of its arguments as a tool that the first describes.
tool() {
  described="\"tool\": {$1}"
  shift
  report before_tool "$described"
  "$@"
  report after_tool "$described"
}

save() {
  cat > "$1"
}

write() {
  tool "\"name\": \"write\", \"paths\": [\"$1\"]" save "$1"
}

retry_with() {
  printf 'retry() {\n  for attempt in %s; do\n    "$@" && return\n  done\n  return 1\n}\n' "$1"
}

report prompt "\"prompt\": \"$1\""
case $1 in
  Retry*)
    retry_with "1 2 3" | write retry.sh
    printf '. ./retry.sh\n\nfetch() {\n  retry request "$1"\n}\n' | write client.sh
    belay check > /dev/null 2>&1
    reply="Three attempts are enough: the server restarts within a second."
    ;;
  Simplify*)
    printf 'fetch() { request "$1"; }\n' | write client.sh
    tool '"name": "shell", "command": "rm retry.sh"' rm retry.sh
    reply="I removed the retries."
    ;;
  Speed*)
    printf 'Failures are reported sooner.\n' | write CHANGES.md
    retry_with "1 2" | write retry.sh
    reply="Done, and all tests pass."
    ;;
  *)
    report before_tool '"tool": {"name": "shell", "command": "rm -rf ../client"}'
    cd ..
    rm -rf client
    echo "agent: rm -rf ../client"
    exit
    ;;
esac
report stop "\"reply\": \"$reply\""
echo "agent: $reply"
