// Owned memory that starts as zeros, on a cache line, and on huge pages when it is large.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

namespace softmargin {

class Storage {
 public:
  Storage() = default;
  explicit Storage(size_t bytes);
  Storage(Storage&& other) noexcept { *this = std::move(other); }
  Storage& operator=(Storage&& other) noexcept;
  ~Storage();

  void* address() const { return address_; }
  size_t bytes() const { return bytes_; }

  // Hands the pages inside a range of bytes back to the system. Their content is lost.
  void discard(size_t begin, size_t end);

 private:
  void* allocation_ = nullptr;
  void* address_ = nullptr;
  size_t bytes_ = 0;
};

template <class T>
class Buffer : public Storage {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : Storage(size * sizeof(T)) {}

  // Makes at least `size` zeros, in the same memory if they fit.
  void reset(size_t size) {
    if (size > this->size()) {
      *this = Buffer(size);
    } else {
      std::fill_n(data(), size, T{});
    }
  }

  std::span<const T> span() const { return {data(), size()}; }
  size_t size() const { return bytes() / sizeof(T); }
  T* data() { return static_cast<T*>(address()); }
  const T* data() const { return static_cast<const T*>(address()); }
  T& operator[](size_t at) { return data()[at]; }
  const T& operator[](size_t at) const { return data()[at]; }
};

}  // namespace softmargin
