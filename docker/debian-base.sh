#!/usr/bin/env bash
# Makes the base image named $1 from Debian's packages, for machines that reach no image registry.
# One that exists is kept, since a new one would void every cached layer.
set -euo pipefail
image=$1

if "$CONTAINER_ENGINE" inspect --type image "$image" >/dev/null 2>&1; then
    exit
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Wheels count on libstdc++. The hook removes the two files that mmdebstrap copies from this machine.
mmdebstrap --quiet --variant=essential --include=python3,python3-venv,ca-certificates,passwd,libstdc++6 \
    --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' \
    bookworm "$scratch/root.tar"

cat >"$scratch/Dockerfile" <<'END'
FROM scratch
ADD root.tar /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
END
"$CONTAINER_ENGINE" build --tag "$image" "$scratch"
