// Aumasson and Bernstein's SipHash-2-4, under the key of their test vectors: the bytes 0 to 15.
// Saved models depend on it. It stands for a term's text, so it must not be a hash that can be
// run backwards, as MurmurHash3 can on a short term.
#pragma once

#include <bit>

#include "text/utf8.hpp"

namespace softmargin {

SOFTMARGIN_INLINE inline uint64_t sip_hash(std::string_view padded) {
  constexpr uint64_t kKey[] = {0x0706050403020100, 0x0F0E0D0C0B0A0908};
  uint64_t a = kKey[0] ^ 0x736F6D6570736575, b = kKey[1] ^ 0x646F72616E646F6D;
  uint64_t c = kKey[0] ^ 0x6C7967656E657261, d = kKey[1] ^ 0x7465646279746573;
  const auto mix = [&](int rounds) SOFTMARGIN_INLINE {
    while (rounds-- > 0) {
      a += b, b = std::rotl(b, 13) ^ a, a = std::rotl(a, 32);
      c += d, d = std::rotl(d, 16) ^ c;
      a += d, d = std::rotl(d, 21) ^ a;
      c += b, b = std::rotl(b, 17) ^ c, c = std::rotl(c, 32);
    }
  };
  const auto absorb = [&](uint64_t word) SOFTMARGIN_INLINE { d ^= word, mix(2), a ^= word; };

  const char* at = padded.data();
  for (size_t words = padded.size() / 8; words > 0; --words, at += 8) absorb(read_as<uint64_t>(at));
  const uint64_t rest = read_as<uint64_t>(at) & ~(~uint64_t{0} << padded.size() % 8 * 8);
  absorb(rest | uint64_t{padded.size()} << 56);
  c ^= 0xFF;
  mix(4);
  return a ^ b ^ c ^ d;
}

}  // namespace softmargin
