# ruff: noqa: F403, F405
from pathlib import Path

import spack
from spack.package import *


class Stint(CMakePackage):
    """Runs ensemble campaigns on Slurm, through timeouts and into the archive."""

    # The clone that holds this recipe.
    git = Path(__file__).resolve().parents[4].as_uri()

    version("main", branch="main")

    variant("examples", default=False, description="Build the example model, with MPI and NetCDF")

    if spack.spack_version_info >= (0, 23):
        depends_on("c", type="build")
        depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("boost@1.74:", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("fmt@9:")
    depends_on("libssh@0.10:")
    depends_on("openssl@3:")
    depends_on("sqlite@3.24:")
    depends_on("uriparser@0.9:")
    depends_on("yaml-cpp@0.7:")
    depends_on("rsync", type="run")
    with when("+examples"):
        depends_on("pkgconfig", type="build")
        depends_on("mpi")
        depends_on("netcdf-c")

    conflicts("%gcc@:11", msg="stint needs the C++20 of GCC 12")

    def cmake_args(self) -> "list[str]":  # Quoted for the Python 3.6 of RHEL 8.
        return [self.define_from_variant("STINT_EXAMPLES", "examples")]
