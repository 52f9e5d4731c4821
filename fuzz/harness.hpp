// What the native targets share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

// Unlike assert, it is there in every build.
#define REQUIRE(condition) \
  ((condition) ? void() : (fprintf(stderr, "Line %d: %s\n", __LINE__, #condition), abort()))

// The pieces between the separators, less the empty ones.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    pieces.push_back(text.substr(at, text.find_first_of(separators, at) - at));
    at += pieces.back().size();
  }
  return pieces;
}
