#!/bin/sh
# Puts the Belay of the Action's own version on a job's PATH: from its release, or else from its source.
set -eu

folder=$RUNNER_TEMP/belay
mkdir -p "$folder/bin"
case $(uname -s) in
  Darwin) system=apple-darwin ;;
  *) system=unknown-linux-gnu ;;
esac
archive=belay-cli-$(uname -m | sed s/arm64/aarch64/)-$system-$REF.tar.gz

if [ -n "$REF" ] && gh release download "$REF" --repo "$REPOSITORY" --pattern "$archive" --dir "$folder"; then
  tar -xzf "$folder/$archive" -C "$folder/bin" --strip-components 1
else
  echo "There is no $archive, so Belay is built from its source."
  # In the checkout, rustup would take the toolchain that the pull request names.
  cd "$RUNNER_TEMP"
  unset GH_TOKEN
  cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$folder" --target-dir "$folder/build"
fi
echo "$folder/bin" >> "$GITHUB_PATH"
