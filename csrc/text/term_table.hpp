// Numbers for terms, found with one cache line and no comparison of strings.
//
// A term is known by a 96-bit fingerprint, under keys that each process draws at random. Among
// a billion terms, the chance that any two share one is about 10⁻¹¹. No result depends on the keys.
#pragma once

#include <array>

#include "base/buffer.hpp"
#include "text/utf8.hpp"

namespace softmargin {

struct Fingerprint {
  uint32_t parts[3];

  // Of a padded string: the NH hash of UMAC on each 32 bytes, mixed.
  SOFTMARGIN_INLINE static Fingerprint of(std::string_view term) {
    Wide sum = 0;
    const char* at = term.data();
    size_t left = term.size();
    for (; left > kPadding; at += kPadding, left -= kPadding) sum = absorb(sum, at, kPadding);
    sum = absorb(sum, at, left);
    return {uint32_t(sum >> 96), uint32_t(sum >> 64), uint32_t(sum >> 32)};
  }

  // Of a term that is known by its hash. UTF-8 has no 0xFE, so this spells no other term.
  SOFTMARGIN_INLINE static Fingerprint of_hash(uint64_t hash) {
    const uint64_t padded[kPadding / 8] = {hash, 0xFE};
    return of({reinterpret_cast<const char*>(padded), sizeof hash + 1});
  }

 private:
  using Wide = unsigned __int128;
  static const std::array<uint64_t, 6> kKeys;

  // Bytes past the end count as kNeverInText, which makes the length part of the content.
  static constexpr std::array<int8_t, 2 * kPadding> kFiller = [] {
    std::array<int8_t, 2 * kPadding> filler{};
    std::fill(filler.begin() + kPadding, filler.end(), kNeverInText);
    return filler;
  }();

  SOFTMARGIN_INLINE static Wide absorb(Wide sum, const char* bytes, size_t count) {
    const auto word = [&](int k) SOFTMARGIN_INLINE {
      const auto filler = read_as<uint64_t>(kFiller.data() + kPadding - count + 8 * k);
      return (read_as<uint64_t>(bytes + 8 * k) | filler) + kKeys[k];
    };
    sum += Wide(word(0)) * word(1) + Wide(word(2)) * word(3);
    return (sum ^ sum >> 64) * (Wide(kKeys[4]) << 64 | kKeys[5] | 1);
  }
};

class TermTable {
 public:
  static constexpr uint32_t kAbsent = -1;
  static constexpr size_t kMaxTerms = (size_t{1} << 31) - 1;

  explicit TermTable(size_t expected = 0) : buckets_(expected / 2 + 1), count_(buckets_.size()) {}

  size_t size() const { return size_; }
  [[noreturn]] static void refuse_more();

  SOFTMARGIN_INLINE void prefetch(const Fingerprint& term) const {
    __builtin_prefetch(&buckets_[home_of(term)]);
  }

  SOFTMARGIN_INLINE uint32_t find(const Fingerprint& term) const {
    for (size_t at = home_of(term);; at = after(at)) {
      const Bucket& bucket = buckets_[at];
      const auto matches = (bucket.parts[0] == term.parts[0]) & (bucket.parts[1] == term.parts[1]) &
                           (bucket.parts[2] == term.parts[2]);
      const auto halves = RegisterOf<uint64_t, 2>::type(Slots(matches) & bucket.numbers);
      const uint64_t both = halves[0] | halves[1];
      const uint32_t found = both | both >> 32;
      if (std::max(found, uint32_t{!bucket.is_full()}) != 0) [[likely]] {
        return found - 1;
      }
    }
  }

  // Gives the next number to a term that is absent.
  SOFTMARGIN_INLINE uint32_t add(const Fingerprint& term) {
    if (size_ >= count_ * 5 / 2 || size_ == kMaxTerms) grow();
    place(term, size_);
    return size_++;
  }

 private:
  using Slots = RegisterOf<uint32_t, 4>::type;
  struct Bucket {
    Slots parts[3];
    Slots numbers;  // plus one. Slots fill in order.

    bool is_full() const { return numbers[3] != 0; }
  };

  size_t home_of(const Fingerprint& term) const { return term.parts[0] * count_ >> 32; }
  size_t after(size_t at) const { return at + 1 == count_ ? 0 : at + 1; }

  SOFTMARGIN_INLINE void place(const Fingerprint& term, uint32_t number) {
    size_t at = home_of(term);
    while (buckets_[at].is_full()) at = after(at);
    Bucket& bucket = buckets_[at];
    const int slot = (bucket.numbers[0] != 0) + (bucket.numbers[1] != 0) + (bucket.numbers[2] != 0);
    for (int part = 0; part < 3; ++part) bucket.parts[part][slot] = term.parts[part];
    bucket.numbers[slot] = number + 1;
  }

  void grow();

  Buffer<Bucket> buckets_;
  size_t count_, size_ = 0;
};

}  // namespace softmargin
