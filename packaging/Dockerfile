# UNTRIED: no Docker engine has built this file. From the root of the checkout:
#
#   docker build -f packaging/Dockerfile -t whorl .
#   docker run --rm -v "$PWD:/work" --user "$(id -u)" whorl whorl train --data flow.h5 --out run
#
# For GPUs, see docs/guides/installing.md.
ARG BUILD_IMAGE=debian:12
ARG RUN_IMAGE=debian:12-slim

FROM ${BUILD_IMAGE} AS build
COPY . /whorl
RUN /whorl/run package

FROM ${RUN_IMAGE}
COPY --from=build /whorl/build/packages/*.deb /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/*.deb openmpi-bin \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
WORKDIR /work
CMD ["whorl", "--help"]
