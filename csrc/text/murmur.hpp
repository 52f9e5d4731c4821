// Austin Appleby's MurmurHash3, 32 bits, with seed 0. Saved models depend on it.
#pragma once

#include <bit>

#include "text/utf8.hpp"

namespace softmargin {

SOFTMARGIN_INLINE inline int32_t murmur_hash(std::string_view padded) {
  const auto scramble = [](uint32_t word) { return std::rotl(word * 0xCC9E2D51, 15) * 0x1B873593; };
  uint32_t hash = 0;
  const char* at = padded.data();
  for (size_t words = padded.size() / 4; words > 0; --words, at += 4) {
    hash = std::rotl(hash ^ scramble(read_as<uint32_t>(at)), 13) * 5 + 0xE6546B64;
  }
  hash ^= scramble(read_as<uint32_t>(at) & ~(~0u << padded.size() % 4 * 8)) ^ padded.size();
  hash = (hash ^ hash >> 16) * 0x85EBCA6B;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35;
  return hash ^ hash >> 16;
}

}  // namespace softmargin
