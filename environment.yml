# Everything that ./run needs, without root:
#   conda env create -f environment.yml && conda activate whorl
name: whorl
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Building
  - c-compiler
  - cxx-compiler
  - ccache
  - cmake >=3.22
  - ninja
  - asio
  - blosc
  - cli11
  - eigen
  - fftw
  - fmt
  - hdf5
  - isa-l
  - libdeflate
  - libhiredis
  - libhwy
  - liblzf
  - libnetcdf
  - libpng
  - nlohmann_json
  - openmpi
  - protozero
  - tomlplusplus
  - xxhash
  - zlib
  - zstd
  # Packing
  - file
  - patchelf
  - xz
  # Testing
  - benchmark
  - bubblewrap
  - fortran-compiler
  - git
  - gmock
  - gtest
  - h5netcdf
  - h5py >=3.11
  - libboost-devel
  - netcdf4
  - pytest
  - python >=3.11
  - rapidcheck
  - redis-server # for redis-cli
  - tensorboard
  - xarray
  - zarr >=3
