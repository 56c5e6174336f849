# rattler-build build --recipe packaging/conda --channel conda-forge --output-dir build-conda
package:
  name: nvtxlite
  version: 0.1.0

source:
  path: ../..

build:
  script:
    env:
      # For npm behind a proxy that has its own certificate.
      NODE_EXTRA_CA_CERTS: ${{ env.get("NODE_EXTRA_CA_CERTS", default="") }}
    content:
      - npm ci --ignore-scripts
      - export CUDAToolkit_ROOT=$PREFIX
      # NVIDIA's licence does not let its demangler be passed on.
      - $PYTHON -m pip install . --no-deps --no-build-isolation -v -Ccmake.define.CUFILT_LIBRARY=OFF

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }} # for simdjson, and libstdc++'s demangler
    - ${{ stdlib("c") }}
    - cmake
    - ninja
    - pkg-config
    - nodejs >=20
  host:
    - python
    - pip
    - cython >=3.0
    - numpy
    - scikit-build-core >=0.10
    - zstd
    - zlib
    - libsqlite
    - simdjson
    - libarchive
    - elfutils
    - liblzma-devel # which libdw.pc names
    - libmicrohttpd
    - libunwind
    - papi
    - cuda-version 12.9.*
    - cuda-nvtx-dev
    - cuda-cupti-dev
    - cuda-cudart-dev
    - cuda-crt-dev_${{ target_platform }}
    - cuda-nvml-dev
  run:
    - python
    - numpy
    - pyarrow
  # None of these is linked: CUPTI and NVML are loaded from the CUDA that a program brings.
  ignore_run_exports:
    from_package:
      - liblzma-devel
      - cuda-version
      - cuda-nvtx-dev
      - cuda-cupti-dev
      - cuda-cudart-dev
      - cuda-nvml-dev

tests:
  - python:
      imports: [nvtxlite]
  - requirements:
      run: [nvtx]
    script:
      - nvtxlite -o t python -c "import nvtx; nvtx.push_range('work'); nvtx.pop_range()"
      - nvtxlite report -r nvtx_sum t.nvtl | grep work
      - nvtxlite export -o t.html t.nvtl

about:
  summary: Low-overhead NVTX recorder with its own collector
  license: Apache-2.0
  license_file: LICENSE
