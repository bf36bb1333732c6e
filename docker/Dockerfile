# The three connectors' images. They share every layer that holds files, and differ in entrypoint and name.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS dependencies
WORKDIR /build
COPY pyproject.toml constraints.txt ./
# The two optional secrets tell pip of a mirror (see build.sh). A build argument would show a password in its URL.
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=pip.pem \
    python3 -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
        > requirements.txt \
    && python3 -m venv /opt/headrace \
    && /opt/headrace/bin/pip install --quiet --no-cache-dir --no-compile --only-binary :all: \
        --constraint constraints.txt --requirement requirements.txt \
    && find /opt/headrace -type d -name tests -prune -exec rm -r {} + \
    && /opt/headrace/bin/python -m compileall -q -j 0 /opt/headrace/lib

# Kept apart, so that a change of code leaves the large layer as it is.
FROM dependencies AS code
COPY . .
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=pip.pem \
    /opt/headrace/bin/pip install --quiet --no-cache-dir --no-deps --no-warn-script-location --prefix /code .

FROM ${BASE_IMAGE} AS connector
# The slim images drop the standard library's bytecode, and uid 1000 could not write it back.
RUN python3 -m compileall -q -j 0 -x site-packages "$(python3 -c "import sysconfig; print(sysconfig.get_path('stdlib'))")" \
    && groupadd --gid 1000 airbyte \
    && useradd --uid 1000 --gid 1000 --no-create-home --home-dir /nonexistent airbyte
COPY --from=dependencies /opt/headrace /opt/headrace
COPY --from=code /code /opt/headrace
USER 1000:1000
ARG VERSION
LABEL io.airbyte.version=${VERSION}

# Airbyte ignores ENTRYPOINT, and evaluates AIRBYTE_ENTRYPOINT in a directory of its own.
FROM connector AS source-amplitude
LABEL io.airbyte.name=headrace/source-amplitude
ENV AIRBYTE_ENTRYPOINT=/opt/headrace/bin/source-amplitude
ENTRYPOINT ["/opt/headrace/bin/source-amplitude"]

FROM connector AS source-stripe
LABEL io.airbyte.name=headrace/source-stripe
ENV AIRBYTE_ENTRYPOINT=/opt/headrace/bin/source-stripe
ENTRYPOINT ["/opt/headrace/bin/source-stripe"]

FROM connector AS destination-clickhouse
LABEL io.airbyte.name=headrace/destination-clickhouse
ENV AIRBYTE_ENTRYPOINT=/opt/headrace/bin/destination-clickhouse
ENTRYPOINT ["/opt/headrace/bin/destination-clickhouse"]
