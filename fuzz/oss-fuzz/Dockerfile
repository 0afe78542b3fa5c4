# Its context is the root of the repository, as ClusterFuzzLite has it.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends \
    libcli11-dev libeigen3-dev libpugixml-dev libspdlog-dev libstdc++-13-dev ninja-build \
    nlohmann-json3-dev zip \
    && pip3 install pyyaml typing_extensions
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
RUN micromamba create --yes --prefix /opt/libtorch --channel conda-forge 'libtorch=2.14.1=cpu*'
RUN micromamba create --yes --prefix /opt/libtorch-emulated --channel conda-forge 'libtorch=2.6.0=cpu*'
ENV OPDRIFT_TORCH=/opt/libtorch OPDRIFT_EMULATED_TORCH=/opt/libtorch-emulated OPDRIFT_TORCH_SOURCE=/opt/pytorch
COPY . $SRC/opdrift
RUN python3 -B $SRC/opdrift/emulator/tools/source.py 2.6.0 $OPDRIFT_TORCH_SOURCE
COPY fuzz/oss-fuzz/build.sh $SRC/
WORKDIR $SRC/opdrift
