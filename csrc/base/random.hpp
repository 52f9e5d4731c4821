// Shuffling that is quick and, unlike std::shuffle, the same with every standard library.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace softmargin {

// A 64-bit linear congruential generator with Knuth's constants. Only its high bits are used.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint32_t below(uint32_t bound) {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return static_cast<uint32_t>(((state_ >> 32) * bound) >> 32);
  }

  template <class T>
  void shuffle(std::span<T> items) {
    for (auto size = static_cast<uint32_t>(items.size()); size > 1; --size) {
      std::swap(items[size - 1], items[below(size)]);
    }
  }

 private:
  uint64_t state_;
};

}  // namespace softmargin
