cmake_minimum_required(VERSION 3.18)
project(mammo_kernels LANGUAGES CXX)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP)

# One module for each instruction set keeps the wheel portable; Python imports the best that the CPU runs.
# In a single module the linker could merge an inline function's AVX2 copy into the baseline code.
function(native_module name)
  pybind11_add_module(${name} NO_EXTRAS csrc/native.cpp)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_compile_definitions(${name} PRIVATE MODULE=${name})
  # The first flag lets comparisons vectorise. NaN keeps its meaning, unlike with -ffast-math.
  target_compile_options(${name} PRIVATE -fno-trapping-math -ffp-contract=fast -Wno-psabi ${ARGN})
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_CXX)
  endif()
  install(TARGETS ${name} DESTINATION mammo_kernels)
endfunction()

native_module(_native)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  native_module(_native_avx2 -mavx2 -mfma)
endif()
