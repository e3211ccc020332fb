# shellcheck shell=sh
# What tests/harness/guest.py first sends to the shell of commands.service.

# Prints the script's status and the bytes of its two outputs on one line, and then those outputs.
answer() {
  (eval "$1") </dev/null >/run/stdout 2>/run/stderr
  # shellcheck disable=SC2046 # Splitting puts the sizes on one line.
  echo $? $(stat -c %s /run/stdout /run/stderr)
  cat /run/stdout /run/stderr
  rm /run/stdout /run/stderr # What the script left running may still write to them.
}

echo ready
