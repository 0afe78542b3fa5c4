# Its context is the root of the repository, as ClusterFuzzLite has it.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends \
    libcli11-dev libeigen3-dev libspdlog-dev libstdc++-13-dev ninja-build nlohmann-json3-dev zip
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
RUN micromamba create --yes --prefix /opt/libtorch --channel conda-forge 'libtorch=2.14.1=cpu*'
ENV OPDRIFT_TORCH=/opt/libtorch
COPY . $SRC/opdrift
COPY fuzz/oss-fuzz/build.sh $SRC/
WORKDIR $SRC/opdrift
