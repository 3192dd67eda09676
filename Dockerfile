# Targets: `slim` has what the bundled cases need without CUDA, `cross` adds an AArch64 gcc and
# qemu, and `full` (the default) adds CUDA to that.
# The Action builds this file through the Docker API, which has no BuildKit: keep to classic syntax.
ARG BASE=debian:13-slim

FROM ${BASE} AS toolchain
# Any uid may run the image, and most have no home directory.
ENV HOME=/tmp
WORKDIR /work
ENTRYPOINT ["linkdet"]
CMD ["--help"]
COPY image /opt/linkdet/image
# pocl brings this clang with it, so the default one would be a second copy.
RUN cp /opt/linkdet/image/dpkg.cfg /etc/dpkg/dpkg.cfg.d/linkdet \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      binutils binutils-gold lld mold \
      gcc g++ clang-18 llvm-18 make \
      pocl-opencl-icd ocl-icd-opencl-dev \
      python3 python3-venv \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* /var/cache/debconf/*-old /var/log/apt \
 && ln -s /usr/lib/llvm-18/bin/* /usr/local/bin/ \
 && python3 /opt/linkdet/image/separate_loader.py
COPY requirements/runtime.txt /opt/linkdet/
# pip runs from its wheel, and so stays out of the image.
RUN python3 -m venv --without-pip /opt/linkdet/venv \
 && /opt/linkdet/venv/bin/python "$(echo /usr/share/python-wheels/pip-*.whl)/pip" install \
      --no-cache-dir --require-hashes --only-binary :all: --requirement /opt/linkdet/runtime.txt \
 && rm /opt/linkdet/venv/lib/*/site-packages/zstandard/_cffi.*.so \
 && echo /opt/linkdet/app > "$(echo /opt/linkdet/venv/lib/*/site-packages)/linkdet.pth" \
 && printf '#!/bin/sh\nexec /opt/linkdet/venv/bin/python -I /opt/linkdet/app/entrypoint.py "$@"\n' \
      > /usr/local/bin/linkdet \
 && chmod +x /usr/local/bin/linkdet \
 && install -d -m 1777 /work

FROM toolchain AS slim
COPY fixtures /opt/linkdet/app/linkdet/fixtures
COPY entrypoint.py harness /opt/linkdet/app/
RUN /opt/linkdet/venv/bin/python -m linkdet.native \
 && python3 -m compileall -q /opt/linkdet/app \
 && chmod -R a+rX /opt/linkdet/app

FROM toolchain AS cross-toolchain
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && python3 /opt/linkdet/image/separate_loader.py

FROM cross-toolchain AS cross
COPY --from=slim /opt/linkdet/app /opt/linkdet/app

FROM cross-toolchain AS full
COPY requirements/cuda.txt /opt/linkdet/
# nvcc looks for its libraries where NVIDIA's installer puts them, not where the wheels do.
RUN /opt/linkdet/venv/bin/python "$(echo /usr/share/python-wheels/pip-*.whl)/pip" install \
      --no-cache-dir --require-hashes --only-binary :all: --requirement /opt/linkdet/cuda.txt \
 && ln -s /opt/linkdet/venv/lib/*/site-packages/nvidia/cu13 /usr/local/cuda \
 && cd /usr/local/cuda \
 && ln -s lib lib64 \
 && ln -s libcudart.so.13 lib/libcudart.so \
 && mkdir nvvm/lib64 \
 && ln -s ../../lib/libnvvm.so.4 nvvm/lib64/libnvvm.so \
 && mkdir -p /etc/OpenCL/vendors \
 && echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/cuda/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=slim /opt/linkdet/app /opt/linkdet/app
