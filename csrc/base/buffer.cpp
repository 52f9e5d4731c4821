#include "base/buffer.hpp"

#include <cstdint>
#include <cstdlib>
#include <new>

#include "base/pack.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>  // Its macros do nothing in an ordinary build.
#else
#define ASAN_POISON_MEMORY_REGION(begin, size)
#define ASAN_UNPOISON_MEMORY_REGION(begin, size)
#endif

namespace softmargin {
namespace {

// Where `bytes` start on a multiple of `unit` within an allocation. AddressSanitizer learns that
// the rest is out of bounds.
void* carve(void* allocation, [[maybe_unused]] size_t allocated, [[maybe_unused]] size_t bytes,
            size_t unit) {
  const size_t before = -reinterpret_cast<uintptr_t>(allocation) % unit;
  char* address = static_cast<char*>(allocation) + before;
  ASAN_POISON_MEMORY_REGION(allocation, before);
  ASAN_POISON_MEMORY_REGION(address + bytes, allocated - before - bytes);
  return address;
}

#ifdef __linux__
constexpr size_t kHugePage = size_t{2} << 20;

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
    address_ = carve(allocation_, mapped_size(bytes), bytes, kHugePage);
    madvise(address_, round_up(bytes, kHugePage), MADV_HUGEPAGE);
    return;
  }
#endif
  allocation_ = std::calloc(bytes + kLineBytes, 1);
  if (!allocation_) throw std::bad_alloc();
  address_ = carve(allocation_, bytes + kLineBytes, bytes, kLineBytes);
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
    ASAN_UNPOISON_MEMORY_REGION(allocation_, mapped_size(bytes_));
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
