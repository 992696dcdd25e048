# What the jobs need, for --sdm conda. Snakemake copies this file alone, so it repeats pins of requirements.txt.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - clarabel==0.11.1
      - cvxpy==1.10.0
      - docutils==0.22.4
      - filelock==4.7.0
      - h5py==3.16.0
      - jinja2==3.1.6
      - llvmlite==0.50.0
      - mat-io==1.0.2
      - matplotlib==3.11.2
      - netcdf4==1.7.6
      - numba==0.68.1
      - numpy==2.5.5
      - openpyxl==3.1.5
      - pandas==3.1.2
      - platformdirs==4.16.0
      - pooch==1.9.0
      - pyarrow==27.0.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - scs==3.4.0
      - threadpoolctl==3.8.0
      - torch==2.16.0
      - xarray==2026.12.0
