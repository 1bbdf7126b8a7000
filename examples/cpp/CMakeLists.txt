# cmake -S examples/cpp -B build/example -DCMAKE_PREFIX_PATH=<where Stoker is installed>
cmake_minimum_required(VERSION 3.25)
project(column_mean LANGUAGES CXX)

find_package(stoker 0.1 REQUIRED)

add_executable(column_mean column_mean.cpp)
target_link_libraries(column_mean PRIVATE stoker::stoker)
