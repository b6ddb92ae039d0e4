#!/bin/bash
# make.sh RELEASE makes RELEASE.tar.gz here with the stint on PATH: a campaign whose machine died in its second chunk.
# Run it as root, once for each release. Never make an old one again: later releases must open it as it is.
set -euo pipefail
cd "$(dirname "$0")"

# A campaign records its path, its host and its user, so it gets neutral ones.
if [[ ${1:-} != inside ]]; then
  fixture=${1:?name the release by its commit}.tar.gz
  [[ ! -e $fixture ]] || { echo "$fixture exists already." >&2 && exit 1; }
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  installed=$(dirname "$(command -v stint)")/..
  cp -r "$installed/bin" "$installed/lib" make.sh workflow.yml "$folder"
  chown -R nobody:nogroup "$folder"
  # shellcheck disable=SC2016
  unshare --mount --uts sh -ec 'mount --bind "$1" /var/local; hostname login1; shift; exec "$@"' sh "$folder" \
    setpriv --reuid=nobody --regid=nogroup --clear-groups \
    env -i HOME=/var/local PATH=/var/local/bin:/usr/bin:/bin /var/local/make.sh inside
  tar --create --gzip --file "$fixture" --directory "$folder" --format=posix --sort=name --owner=0 --group=0 \
    --numeric-owner --exclude=run/bin run archive
  exit
fi

await() { timeout 120 sh -c "until $1; do sleep 0.1; done"; }
export STINT_SANDBOX_DIR=/var/local/slurm
eval "$(stint sandbox up)"
trap 'stint sandbox down' EXIT
touch hang
stint run workflow.yml --run-dir run --once
stint hold run HELD
stint skip run SKIPPED --yes
stint reload run --set EXPERIMENT.NUMCHUNKS=3 --yes
stint run run &
await "[ -s hangs ] && stint jobs run a_1_STORE | grep -q completed"
kill -KILL $!
# The runner gets no time to record an end.
kill -KILL "$(cat hangs)"
