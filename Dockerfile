# For cloud GPU nodes. The NVIDIA container runtime mounts the driver; wheels bring the rest.
FROM python:3.12-slim-bookworm

ARG CUDA=13
# T4, A100, A10, L4 and H100.
ARG CARDS=75,80,86,89,90

ENV GPUBOOST_CACHE_DIR=/var/cache/gpuboost \
    CUPY_CACHE_DIR=/tmp/cupy \
    MPLCONFIGDIR=/tmp/matplotlib \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

WORKDIR /src
COPY docker/cuda${CUDA}.txt pins.txt
RUN pip install --no-cache-dir --only-binary :all: --requirement pins.txt

COPY pyproject.toml README.md ./
COPY kernels kernels
COPY gpuboost gpuboost
WORKDIR /work
RUN pip install --no-cache-dir --no-deps /src \
    && useradd --create-home --uid 1000 gpuboost \
    && install --directory --owner gpuboost /var/cache/gpuboost /work

USER 1000
RUN gpuboost doctor --compile "${CARDS}"

ENTRYPOINT ["gpuboost"]
CMD ["--help"]
