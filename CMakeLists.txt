cmake_minimum_required(VERSION 3.26)
project(softmargin LANGUAGES NONE)
include(cmake/compiler.cmake)

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.SABIModule)
find_package(Threads REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(csrc)
link_libraries(Threads::Threads)
add_compile_options(-ffp-contract=fast -fno-math-errno -fno-trapping-math)
# Hot loops join conditions with & on purpose, to spare a branch.
set(warnings -Wall -Wextra $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)

# The whole core is built once for each instruction set, into extension modules of its own.
# No object file is shared, so the linker cannot hand one set's code to another.
include(cmake/instruction_sets.cmake)

set(bindings ${PROJECT_SOURCE_DIR}/src/softmargin/_core)
set(modules base linear kernel text io)
set(common_headers csrc/base/team.hpp csrc/base/row_ops.hpp csrc/base/owned_matrix.hpp)

foreach(module cpu ${modules})
  add_custom_command(
    OUTPUT ${module}.cpp
    COMMAND Python::Interpreter -m cython --cplus -3 -I ${PROJECT_SOURCE_DIR}/src
            -X auto_pickle=False ${bindings}/${module}.pyx -o ${module}.cpp
    DEPENDS ${bindings}/${module}.pyx ${bindings}/base.pxd ${bindings}/tree.pxi
    VERBATIM)
  add_custom_target(translate_${module} DEPENDS ${module}.cpp)
  set_source_files_properties(${module}.cpp PROPERTIES COMPILE_OPTIONS -O1)
endforeach()

function(add_binding target module folder)
  python_add_library(${target} MODULE WITH_SOABI USE_SABI 3.14 ${module}.cpp)
  add_dependencies(${target} translate_${module})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${module}
                                             LIBRARY_OUTPUT_DIRECTORY _core/${folder})
  install(TARGETS ${target} DESTINATION softmargin/_core/${folder})
endfunction()

add_binding(cpu cpu "")

foreach(set ${instruction_sets})
  foreach(module ${modules})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/${module}/*.cpp)
    add_library(${module}_${set} STATIC ${sources})
    target_compile_options(${module}_${set} PUBLIC ${flags_${set}} PRIVATE ${warnings})
    if(module STREQUAL base)
      target_precompile_headers(base_${set} PRIVATE ${common_headers})
    else()
      target_precompile_headers(${module}_${set} REUSE_FROM base_${set})
    endif()
    add_binding(${module}_${set}_binding ${module} ${set})
    target_link_libraries(${module}_${set}_binding PRIVATE ${module}_${set} base_${set})
  endforeach()
endforeach()
