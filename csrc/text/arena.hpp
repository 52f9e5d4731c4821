// Memory for many small things that never move and are freed together.
#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"

namespace softmargin {

template <class T>
class Arena {
 public:
  // `slack` more items may be read or written, until the next call.
  T* allocate(size_t count, size_t slack = 0) {
    if (chunks_.empty() || chunks_.back().used + count + slack > chunks_.back().items.size()) {
      const size_t usual = (size_t{4096} << std::min<size_t>(3 * chunks_.size(), 12)) / sizeof(T);
      chunks_.push_back({Buffer<T>(std::max(usual, count + slack))});
    }
    Chunk& chunk = chunks_.back();
    return chunk.items.data() + std::exchange(chunk.used, chunk.used + count);
  }

  // Calls f(items) on all that was allocated, in order.
  template <class F>
  void for_each_chunk(F f) {
    for (Chunk& chunk : chunks_) f(std::span(chunk.items.data(), chunk.used));
  }

 private:
  struct Chunk {
    Buffer<T> items;
    size_t used = 0;
  };
  std::vector<Chunk> chunks_;
};

}  // namespace softmargin
