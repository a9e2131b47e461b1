"""Compile the kernels. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("hotcoco/_kernels")
# One copy of Cython's support code, not one in every kernel, halves the build's time and size.
CYTHON_RUNTIME = "hotcoco._kernels._cython_runtime"

# CXXFLAGS may ask for debug information, but cannot undo what follows it: fused multiply-adds and fast math
# change bits. Without trapping math the compiler may vectorise loops that divide.
GCC_FLAGS = ["-O3", "-g0", *os.environ.get("CXXFLAGS", "").split()]
GCC_FLAGS += ["-std=c++17", "-fno-fast-math", "-ffp-contract=off", "-fno-trapping-math"]
# From Visual Studio 2022 on, /fp:precise fuses nothing.
MSVC_FLAGS = ["/std:c++17", "/O2", "/fp:precise", "/utf-8"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
    "annotation_typing": False,
    "autotestdict": False,
    # Some kernels walk Python objects with borrowed references, so a free-threaded Python must turn the GIL on.
    "freethreading_compatible": False,
}


class BuildKernels(build_ext):
    """Compile on all cores, with the flags for exact arithmetic that this compiler understands."""

    def build_extensions(self) -> None:
        flags = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else GCC_FLAGS
        for extension in self.extensions:
            extension.extra_compile_args = flags
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        language="c++",
        include_dirs=[numpy.get_include(), KERNELS.as_posix()],
        depends=[header.as_posix() for header in KERNELS.rglob("*.h")],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    )


kernels = [extension(source) for source in sorted(Path("hotcoco").rglob("*.pyx"))]
runtime = Extension(CYTHON_RUNTIME, [CYTHON_RUNTIME.replace(".", "/") + ".cpp"])

setup(
    ext_modules=cythonize(
        [*kernels, runtime],
        build_dir="build/cython",
        shared_utility_qualified_name=CYTHON_RUNTIME,
        compiler_directives=DIRECTIVES,
    ),
    cmdclass={"build_ext": BuildKernels},
)
