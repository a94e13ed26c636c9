# A program with markers, built against an installed swtrace:
#
#   cmake -S examples/cmake -B out && cmake --build out
#   sudo swtrace record -- out/server
#   swtrace explain
#
# -DCMAKE_PREFIX_PATH=PREFIX finds an installation in an unusual place, and -DTRACING=OFF compiles
# the markers away. The other libraries are found alike, as `perfutil` and `nrm2`.
cmake_minimum_required(VERSION 3.13)
project(server C)

option(TRACING "Keep swtrace's markers in the program" ON)

find_package(PkgConfig REQUIRED)
pkg_check_modules(swtrace REQUIRED IMPORTED_TARGET swtrace>=0.1)

add_executable(server server.c)
if(TRACING)
    target_link_libraries(server PRIVATE PkgConfig::swtrace)
else()
    target_include_directories(server PRIVATE ${swtrace_INCLUDE_DIRS})
    target_compile_definitions(server PRIVATE SWTRACE_DISABLE)
endif()
