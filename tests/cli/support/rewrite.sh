#!/bin/sh
# `rewrite SCRIPT FILE...` is `sed -i`, which GNU and BSD spell differently.
set -e
script=$1
shift
for file; do
  sed "$script" "$file" > "$HOME/.rewritten$$"
  cat "$HOME/.rewritten$$" > "$file"
done
rm "$HOME/.rewritten$$"
