// UTF-8 as Python writes it, and so well formed, except that lone surrogates may occur.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/pack.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace softmargin {

static_assert(std::endian::native == std::endian::little);

inline constexpr char kNeverInText = '\xFF';
// A padded string may be read this far past its end, which saves most tests of its length.
inline constexpr size_t kPadding = 32;

template <class T>
SOFTMARGIN_INLINE inline T read_as(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// The target is padded too.
SOFTMARGIN_INLINE inline void copy_padded(std::string_view text, char* target) {
  std::memcpy(target, text.data(), kPadding);
  if (text.size() > kPadding) text.copy(target, text.size());
}

inline bool is_ascii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }
inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// Reads a character and moves past it.
SOFTMARGIN_INLINE inline char32_t decode(const char*& at) {
  const char32_t lead = static_cast<uint8_t>(*at++);
  if (lead < 0x80) return lead;
  const auto extend = [&](char32_t code) { return code << 6 | (*at++ & 0x3F); };
  if (lead < 0xE0) return extend(lead & 0x1F);
  if (lead < 0xF0) return extend(extend(lead & 0x0F));
  return extend(extend(extend(lead & 0x07)));
}

inline char32_t peek(const char* at) { return decode(at); }

inline const char* character_before(const char* at) {
  while (is_continuation(*--at));
  return at;
}

// Signed, so that all bytes outside ASCII are negative.
using Bytes = RegisterOf<int8_t, 16>::type;

// A bit for each of the Count bytes from `at` that passes a test on vectors.
template <size_t Count, class Test>
SOFTMARGIN_INLINE inline uint64_t bits_of(const char* at, Test test) {
  uint64_t bits = 0;
  for (size_t first = 0; first < Count; first += sizeof(Bytes)) {
    const Bytes passed = test(read_as<Bytes>(at + first));
#ifdef __SSE2__
    bits |= uint64_t(_mm_movemask_epi8(__m128i(passed))) << first;
#else
    // The product gathers the top bits of eight bytes in its last one.
    const auto tops = RegisterOf<uint64_t, 2>::type(passed) & 0x8080808080808080;
    const auto gathered = tops * 0x0002040810204081 >> 56;
    bits |= (gathered[0] | gathered[1] << 8) << first;
#endif
  }
  return bits;
}

// Where the first byte of a sealed text fails a test. The seal must fail it.
template <class Test>
SOFTMARGIN_INLINE inline const char* skip_bytes(const char* at, Test test) {
  for (;; at += sizeof(Bytes)) {
    const size_t count = std::countr_one(bits_of<sizeof(Bytes)>(at, test));
    if (count < sizeof(Bytes)) return at + count;
  }
}

inline const char* skip_ascii(const char* at) {
  return skip_bytes(at, [](Bytes bytes) { return bytes >= 0; });
}

// A string that grows without clearing its memory, and is padded.
class Text {
 public:
  static constexpr size_t kSeal = 64;

  char* begin() const { return bytes_.get(); }
  char* end() const { return begin() + size_; }
  size_t size() const { return size_; }
  operator std::string_view() const { return {begin(), size_}; }

  void clear() { size_ = 0; }
  void retract(size_t count) { size_ -= count; }
  // Follows the text with bytes that stop every scan.
  void seal() { std::memset(extend(0), kNeverInText, kSeal); }

  // Returns the place of `count` more bytes.
  SOFTMARGIN_INLINE char* extend(size_t count) {
    if (size_ + count + kSeal > capacity_) grow(count);
    size_ += count;
    return end() - count;
  }

  void append(std::string_view text) { text.copy(extend(text.size()), text.size()); }

  SOFTMARGIN_INLINE void append_padded(std::string_view text) {
    copy_padded(text, extend(text.size()));
  }

  SOFTMARGIN_INLINE void append(char32_t code) {
    if (code < 0x80) return void(*extend(1) = code);
    const int count = 2 + (code >= 0x800) + (code >= 0x10000);
    char* bytes = extend(count);
    for (int at = count - 1; at > 0; --at, code >>= 6) bytes[at] = 0x80 | (code & 0x3F);
    bytes[0] = 0xF00 >> count | code;
  }

 private:
  __attribute__((noinline)) void grow(size_t count) {
    const size_t capacity = std::max(2 * size_, size_ + count) + 8 * kSeal;
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    std::copy_n(begin(), size_, larger.get());
    bytes_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<char[]> bytes_;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace softmargin
