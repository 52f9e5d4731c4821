# Finds the C++ compiler, and says plainly what to do if it will not serve.

function(refuse_compiler problem)
  # CMake would otherwise keep to this compiler on the next try.
  unset(CMAKE_CXX_COMPILER CACHE)
  file(GLOB remembered ${PROJECT_BINARY_DIR}/CMakeFiles/*/CMakeCXXCompiler.cmake)
  file(REMOVE ${remembered} ${PROJECT_BINARY_DIR}/CMakeCache.txt)
  message(FATAL_ERROR
    " softmargin needs a C++ compiler: GCC 12, Clang 14, Xcode 16, or a later one. ${problem}\n"
    " Debian, Ubuntu: apt install g++    Fedora: dnf install gcc-c++    macOS: xcode-select --install\n"
    " To choose among several, set CXX, as in CXX=g++-14. docs/building.md has more.")
endfunction()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  refuse_compiler("No working one was found.")
endif()
enable_language(CXX)

set(oldest_GNU 12)
set(oldest_Clang 14)
set(oldest_AppleClang 16)
if(MSVC)
  refuse_compiler("Microsoft's lacks their vector types.")
elseif(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_CXX_COMPILER_ID}}")
  refuse_compiler("${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}.")
endif()
