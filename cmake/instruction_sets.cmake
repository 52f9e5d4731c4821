# Sets `instruction_sets` to the builds of the core to make, and flags_<set> to each one's flags.

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" targets_x86_64)
if(targets_x86_64)
  set(every_set baseline avx2 avx512)
else()
  set(every_set baseline)
endif()
set(SOFTMARGIN_INSTRUCTION_SETS "${every_set}" CACHE STRING
    "The builds of the core to make. `native` is the best one that this computer runs.")

set(instruction_sets ${SOFTMARGIN_INSTRUCTION_SETS})
if("native" IN_LIST instruction_sets)
  try_run(status is_compiled SOURCE_FROM_CONTENT native.cpp [[
    #include <cstdio>
    #include "base/cpu.hpp"
    using namespace softmargin;
    int main() { std::printf("%s", has_avx512() ? "avx512" : has_avx2() ? "avx2" : "baseline"); }
  ]] CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/csrc RUN_OUTPUT_STDOUT_VARIABLE native)
  list(TRANSFORM instruction_sets REPLACE native "${native}")
  list(REMOVE_DUPLICATES instruction_sets)
endif()
message(STATUS "Building the core for: ${instruction_sets}")
