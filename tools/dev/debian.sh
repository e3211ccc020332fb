# shellcheck shell=bash disable=SC2154 # tools/dev/setup.sh sets $cache.
# Packages of other Debian releases and processors, from this machine's own mirror.

# shellcheck disable=SC2016 # apt expands this field.
listed_mirror() { apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p; }

debian_mirror() {
  [[ $(listed_mirror) ]] || as_root apt-get update >&2
  listed_mirror
}

# suite_apt SUITE ARCH apt-get|apt-cache ARG...: apt with a state of its own, in which nothing is
# installed. Its lists of packages and sources are fetched again when they are a day old.
suite_apt() {
  local state=$cache/apt/$1-$2 source
  local options=(-o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null
    -o "Dir::Cache=$state/cache" -o "Dir::Etc::SourceList=$state/sources.list"
    -o Dir::Etc::SourceParts=- -o "APT::Architecture=$2" -o "APT::Architectures=$2"
    -o "APT::Sandbox::User=$(id -un)" -o APT::Default-Release= -o Acquire::Languages=none)
  if [[ ! $(find "$state/updated" -mtime 0 2>/dev/null) ]]; then
    need_packages debian-archive-keyring
    mkdir -p "$state"/{lists/partial,cache/archives/partial}
    source="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $1 main"
    printf '%s %s\n' deb "$source" deb-src "$source" >"$state/sources.list"
    apt-get "${options[@]}" -qq --error-on=any update >&2 </dev/null || return
    touch "$state/updated"
  fi
  "$3" "${options[@]}" "${@:4}"
}
