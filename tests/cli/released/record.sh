#!/bin/sh
# Writes the archive that later releases must open: record.sh BELAY ARCHIVE
set -eu
archive=$(realpath "$2")
HOME=$(mktemp -d /tmp/belay-release-XXXXXX)
mkdir -p "$HOME/bin" "$HOME/work" "$HOME/remote" "$HOME/.config/belay"
cp "$1" "$1-hook" "$HOME/bin"
for tool in cat cksum git ln rm sed seq sh tar gzip tr; do ln -s "$(command -v $tool)" "$HOME/bin"; done
cd "$HOME/work"

cat > ../.config/belay/config.toml << 'END'
machine = "release"
[providers.script]
kind = "command"
command = ["sh", "-c", """cat > /dev/null; case $BELAY_SCHEMA_NAME in
  review) echo '{"overall": "Fine.", "findings": [{"severity": "nit", "path": "notes", "line": 1, "claim": "Terse."}]}';;
  judge) echo '{"ranking": [], "adjudications": []}';;
  *) echo '{"synthesis": "Fine.", "verdict": "PASS"}';; esac"""]
[models]
one = { provider = "script" }
two = { provider = "script" }
[review]
models = ["one", "two"]
END

env -i HOME="$HOME" PATH="$HOME/bin" GIT_CONFIG_NOSYSTEM=1 BELAY_WATCH=off sh -eu > /dev/null << 'END'
git config --global user.name Test
git config --global user.email test@belay.invalid
git init -q --template= -b main
printf "[checks.test]\nrun = 'cat notes'\n" > belay.toml
seq 2000 > notes; git add .; git commit -qm base

git switch -qc done; belay start done --goal 'Finish something' --ticket team/app#1
echo done >> notes; git commit -qam done; belay note 'A note'; belay attach notes --type plan
belay check; belay review --yes < /dev/null; belay close --yes

git switch -qc open; belay start open --goal 'Leave something open'
belay init --agent codex --yes < /dev/null
hook() { echo "{\"session_id\": \"s\", \"hook_event_name\": \"$1\", $2}" | belay hook codex; }
tool='"tool_name": "Bash", "tool_use_id": "c", "tool_input": {"command": "edit"}'
hook UserPromptSubmit '"prompt": "Edit the notes"'
hook PreToolUse "$tool"; echo edited >> notes; hook PostToolUse "$tool"
hook Stop '"last_assistant_message": "I edited them."'
belay run -- sh -c 'echo again >> notes; ln -s notes link' < /dev/null
seq 300000 | tr 0-9 a > large; belay checkpoint
belay check; belay undo last --yes; belay answer open hold --yes
belay export checkpoints | sed 's/"open"/"other"/' | belay import
belay push --snapshots --remote ../remote; cat notes > ../notes
git init -q --bare --template= -b main ../origin.git; git remote add origin ../origin.git; git push -q origin main done open
belay push --snapshots --prompts --remote origin --yes

for command in log 'log --turns' '--run done log' '--run other log' 'show 2' 'show 3' 'export receipts' '--run done show review' '--run done export bundle'; do
  printf '%s\t%s\n' "$command" "$(belay --json $command | tr -d '\n')"
done > ../printed
for step in $(seq "$(belay status | sed -n '1s/.*step \([0-9]*\).*/\1/p')"); do
  belay fork "$step" "../fork-$step"
  printf '%s\t%s\n' "$step" "$(cd "../fork-$step"; cat notes large link 2> /dev/null | cksum)" >> ../sums
  git worktree remove --force "../fork-$step"
done
END
pwd -P > ../place
tar -czf "$archive" -C "$HOME" --owner 0 --group 0 work remote origin.git .local/state/belay/spare place printed sums notes
rm -rf "$HOME"
