# shellcheck shell=bash
# CI's rule on skips, for unit tests. tests/harness/skips.py has it for the others.

# refuse_unit_skips LOG_FOLDER: unit tests need no hardware, so with CI=true none may skip.
refuse_unit_skips() {
  local status=0
  [[ ${CI-} == true ]] || return 0
  grep --dereference-recursive --include=test.log '^\[  SKIPPED \]' "$1" >&2 || status=$?
  ((status != 0)) || die "in CI, no unit test may skip."
  ((status == 1)) || die "the unit tests' logs can't be read."
}
