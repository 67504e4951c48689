# Any image with Python 3.15 or later as `python3`, its venv module and CA certificates.
ARG BASE_IMAGE=docker.io/library/python:3.15-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements/build.txt requirements/runtime.txt ./
RUN python3 -m venv /opt/build \
 && python3 -m venv --without-pip /opt/recur \
 && /opt/build/bin/pip install --require-hashes -r build.txt \
 && /opt/build/bin/pip --python /opt/recur/bin/python install --require-hashes -r runtime.txt
COPY pyproject.toml README.md ./
COPY operator operator
RUN /opt/build/bin/pip wheel --no-deps --no-build-isolation --wheel-dir dist . \
 && /opt/build/bin/pip --python /opt/recur/bin/python install --no-deps --no-index dist/*.whl

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="Recur"
COPY --from=build /opt/recur /opt/recur
# HOME is set because /etc/passwd has no entry for the user, whose id the platform may choose.
ENV PATH=/opt/recur/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    RECUR_LISTEN=:8080
# A number, so that the kubelet can verify runAsNonRoot. Only /tmp needs to be writable.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["recur"]
CMD ["operator"]
