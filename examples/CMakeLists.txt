set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(NETCDF REQUIRED IMPORTED_TARGET netcdf)

file(GLOB sources CONFIGURE_DEPENDS ebm/*.cpp)
add_executable(ebm ${sources})
target_link_libraries(ebm PRIVATE MPI::MPI_CXX OpenMP::OpenMP_CXX PkgConfig::NETCDF CLI11::CLI11 fmt::fmt)
if(STINT_SANITIZE)
  # Unoptimised, its loops would take more of the tests' time than stint does.
  target_compile_options(ebm PRIVATE -O2)
endif()
