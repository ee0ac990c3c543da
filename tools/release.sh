#!/usr/bin/env bash
# Builds static archives of the checked-out commit into dist/, for every target or only those named:
#   tools/release.sh linux/amd64 windows/amd64
# Needs Go and Git 2.30. The version is the commit's tag, or else Go's pseudo-version for it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

targets=({linux,darwin,windows}/{amd64,arm64})
for target in "$@"; do
  if ! printf '%s\n' "${targets[@]}" | grep -qxF -- "$target"; then
    echo "there is no target $target; the targets are: ${targets[*]}" >&2
    exit 2
  fi
done
if [[ -n $(git status --porcelain) ]]; then
  echo "the checkout has changes, which no version would name: commit or stash them" >&2
  exit 2
fi

export CGO_ENABLED=0 LC_ALL=C
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() {
  go build -trimpath -buildvcs=true -ldflags=-s -o "$1" ./cmd/arrowstream
}

# Prints the licences and notices of every module that the binary links, as their terms require.
notices() {
  local module folder file
  printf '==== Go\n\n'
  cat "$(go env GOROOT)/LICENSE"
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/arrowstream | sort -u |
    while read -r module folder; do
      printf '\n==== %s\n\n' "$module"
      find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort |
        while read -r file; do cat "$file"; done
    done
}

# Git writes both formats, and dates every file by the commit, so that a build can be repeated byte for byte.
pack() {
  local name=$1 format=$2 binary=$3 file completions=()
  for file in "$work"/completions/*; do
    completions+=(--add-file="$file")
  done
  git -c tar.umask=022 archive --output="dist/$name.$format" --prefix="$name/completions/" "${completions[@]}" \
    --prefix="$name/" --add-file="$binary" --add-file="$work/NOTICES" HEAD LICENSE README.md docs examples
}

# Only a binary for this machine can print the version and the completions.
host=$work/host$(go env GOEXE)
build "$host"
version=$("$host" version | cut -d' ' -f2)
mkdir "$work/completions"
"$host" completion bash >"$work/completions/arrowstream.bash"
"$host" completion zsh >"$work/completions/_arrowstream"
"$host" completion fish >"$work/completions/arrowstream.fish"
"$host" completion powershell >"$work/completions/arrowstream.ps1"

mkdir -p dist
for target in "${@:-${targets[@]}}"; do
  export GOOS=${target%/*} GOARCH=${target#*/}
  binary=$work/arrowstream$(go env GOEXE)
  format=tar.gz
  [[ $GOOS != windows ]] || format=zip
  build "$binary"
  notices >"$work/NOTICES"
  pack "arrowstream_${version}_${GOOS}_$GOARCH" "$format" "$binary"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
cd dist
"${checksum[@]}" "arrowstream_${version}"_* | tee SHA256SUMS
