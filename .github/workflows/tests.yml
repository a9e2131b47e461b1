# Runs tests/ and the parity with pycocotools on each system. The tests on real annotations are skipped.
name: tests

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: ${{ matrix.runner }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
        python: ["3.10", "3.14"]
        include:
          # The oldest NumPy, whose default integer has 32 bits on Windows. The newest pyarrow refuses it.
          - python: "3.10"
            limits: '"numpy==1.26.*" "pyarrow<22"'
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -r requirements/build.txt
      - run: python setup.py --quiet build_ext --inplace
      - run: python -m pip install -r requirements/test.txt ${{ matrix.limits }}
      # A page of the manual runs it.
      - run: python -m pip install --no-deps --constraint requirements/references-no-deps.txt lvis
      - run: python -m pytest --strict-skips --numprocesses=auto --dist=worksteal "@.ci/portable-tests.txt"
