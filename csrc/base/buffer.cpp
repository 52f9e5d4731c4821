#include "base/buffer.hpp"

#include <cstdint>
#include <cstdlib>
#include <new>

#include "base/pack.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace softmargin {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

void* align(void* address, size_t unit) {
  return reinterpret_cast<void*>(round_up(reinterpret_cast<uintptr_t>(address), unit));
}

#ifdef __linux__
bool is_mapped(size_t bytes) { return bytes >= kHugePage / 4; }
size_t mapped_size(size_t bytes) { return round_up(bytes, kHugePage) + kHugePage; }
#endif

}  // namespace

Storage::Storage(size_t bytes) : bytes_(bytes) {
#ifdef __linux__
  if (is_mapped(bytes)) {
    allocation_ = mmap(nullptr, mapped_size(bytes), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (allocation_ == MAP_FAILED) throw std::bad_alloc();
    address_ = align(allocation_, kHugePage);
    madvise(address_, round_up(bytes, kHugePage), MADV_HUGEPAGE);
    return;
  }
#endif
  allocation_ = std::calloc(bytes + kLineBytes, 1);
  if (!allocation_) throw std::bad_alloc();
  address_ = align(allocation_, kLineBytes);
}

Storage& Storage::operator=(Storage&& other) noexcept {
  std::swap(allocation_, other.allocation_);
  std::swap(address_, other.address_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Storage::~Storage() {
#ifdef __linux__
  if (is_mapped(bytes_)) {
    munmap(allocation_, mapped_size(bytes_));
    return;
  }
#endif
  std::free(allocation_);
}

void Storage::discard([[maybe_unused]] size_t begin, [[maybe_unused]] size_t end) {
#ifdef __linux__
  begin = round_up(begin, kHugePage);
  end -= end % kHugePage;
  if (begin < end) madvise(static_cast<char*>(address_) + begin, end - begin, MADV_DONTNEED);
#endif
}

}  // namespace softmargin
