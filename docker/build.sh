#!/usr/bin/env bash
# Builds the three images with $CONTAINER_ENGINE, which `make images` chooses.
set -euo pipefail
cd "$(dirname "$0")/.."

case $CONTAINER_ENGINE in
    docker) build=(docker build) ;;
    buildah) build=(buildah build --layers --force-rm --isolation chroot --format docker) ;;
    *) echo "CONTAINER_ENGINE must be docker or buildah." >&2 && exit 2 ;;
esac
if ! command -v "$CONTAINER_ENGINE" >/dev/null; then
    echo "The images need a Docker engine that answers, or buildah." >&2 && exit 2
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ ${BASE_IMAGE:-} == mmdebstrap ]]; then
    BASE_IMAGE=localhost/headrace/debian-base:$(cksum <docker/debian-base.sh | cut -d" " -f1) # anew if the script changes
    docker/debian-base.sh "$BASE_IMAGE"
fi
[[ -z ${BASE_IMAGE:-} ]] || build+=(--build-arg "BASE_IMAGE=$BASE_IMAGE")

echo "[global]" >"$scratch/pip.conf"
build+=(--secret "id=pip.conf,src=$scratch/pip.conf")
[[ -z ${PIP_INDEX_URL:-} ]] || echo "index-url = $PIP_INDEX_URL" >>"$scratch/pip.conf"
[[ -z ${PIP_DEFAULT_TIMEOUT:-} ]] || echo "timeout = $PIP_DEFAULT_TIMEOUT" >>"$scratch/pip.conf"
if [[ -n ${PIP_CERT:-} ]]; then
    echo "cert = /run/secrets/pip.pem" >>"$scratch/pip.conf"
    build+=(--secret "id=pip.pem,src=$PIP_CERT")
fi

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' pyproject.toml)
for connector in source-amplitude source-stripe destination-clickhouse; do
    if ! "${build[@]}" --file docker/Dockerfile --build-arg "VERSION=$version" \
        --target "$connector" --tag "headrace/$connector:$version" .; then
        [[ -n ${BASE_IMAGE:-} ]] || echo "If no image registry can be reached, add BASE_IMAGE=mmdebstrap." >&2
        exit 1
    fi
done
