# A project of its own, which uses an installed drsolve.
cmake_minimum_required(VERSION 3.18)
project(thermostat LANGUAGES C)

find_package(drsolve 0.1 REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)
add_executable(thermostat thermostat.c)
target_link_libraries(thermostat drsolve::drsolve MPI::MPI_C)
