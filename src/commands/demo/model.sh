#!/bin/sh
# Stands in for a model. Its replies are written here, so they show the protocol and nothing more.
set -eu
prompt=$(cat)

has() {
  case $prompt in *"$1"*) ;; *) return 1 ;; esac
}

finding='{"severity": "major", "category": "correctness", "path": "retry.sh", "line": 3,
  "claim": "Scripted: all three attempts are made at once, with no pause between them.",
  "rationale": "A server that takes a second to restart refuses every one of them."}'

case $BELAY_SCHEMA_NAME in
  review)
    if has '+    sleep'; then
      echo '{"overall": "Scripted: it waits now.", "findings": [], "earlier": [{"id": "P1", "status": "fixed"}]}'
    elif [ "$BELAY_MODEL" = strict ]; then
      echo "{\"overall\": \"Scripted: one defect.\", \"findings\": [$finding]}"
    else
      echo '{"overall": "Scripted: nothing found.", "findings": []}'
    fi
    ;;
  judge)
    echo '{"ranking": [], "adjudications": [{"id": "A1", "verdict": "agree"}, {"id": "B1", "verdict": "agree"}]}'
    ;;
  chair)
    if has '+    sleep'; then
      echo '{"synthesis": "Scripted: the pause is there, and the change is ready.", "verdict": "PASS"}'
    else
      echo '{"synthesis": "Scripted: add a pause between attempts first.", "verdict": "FAIL"}'
    fi
    ;;
esac
