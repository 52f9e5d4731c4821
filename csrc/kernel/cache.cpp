#include "kernel/cache.hpp"

#include "base/pack.hpp"

namespace softmargin {

CacheSegment::CacheSegment(std::vector<int32_t> rows, size_t sources, float* memory,
                           size_t capacity)
    : rows_(std::move(rows)), memory_(memory), capacity_(capacity), slot_of_source_(sources, -1) {}

size_t CacheSegment::padded(size_t rows) { return round_up(rows, kPerLine<float>); }

CacheSegment::Loan CacheSegment::borrow(int32_t source, bool may_claim) {
  const std::lock_guard lock(mutex_);
  int64_t index = slot_of_source_[source];
  if (index >= 0) {
    if (!slots_[index].is_filled) return {};  // Another machine is at it.
  } else {
    index = may_claim ? find_room() : -1;
    if (index < 0) return {};
    slots_[index] = {source};
    slot_of_source_[source] = index;
  }
  Slot& slot = slots_[index];
  ++slot.borrowers;
  slot.was_used = true;
  return {memory_ + index * padded(rows_.size()), slot.is_filled};
}

void CacheSegment::give_back(const Loan& loan) {
  if (!loan.values) return;
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_[(loan.values - memory_) / padded(rows_.size())];
  slot.is_filled = true;
  --slot.borrowers;
}

bool CacheSegment::has_room(size_t entries) {
  const std::lock_guard lock(mutex_);
  return slots_.size() - vacant_.size() + entries <= capacity_;
}

void CacheSegment::forget(Rows sources) {
  const std::lock_guard lock(mutex_);
  for (const int32_t source : sources) {
    int32_t& index = slot_of_source_[source];
    if (index >= 0 && slots_[index].borrowers == 0) vacant_.push_back(std::exchange(index, -1));
  }
}

// The clock algorithm. Returns −1 if every entry is on loan.
int64_t CacheSegment::find_room() {
  if (!vacant_.empty()) {
    const int32_t index = vacant_.back();
    vacant_.pop_back();
    return index;
  }
  if (slots_.size() < capacity_) {
    slots_.push_back({});
    return slots_.size() - 1;
  }
  for (size_t looked = 0; looked < 2 * capacity_; ++looked) {
    Slot& slot = slots_[hand_ = (hand_ + 1) % capacity_];
    if (slot.borrowers > 0 || std::exchange(slot.was_used, false)) continue;
    slot_of_source_[slot.source] = -1;
    return hand_;
  }
  return -1;
}

size_t KernelCache::capacity(const std::vector<std::vector<int32_t>>& segments, size_t rows,
                             double bytes) {
  constexpr size_t kBookkeeping = 40;
  double bytes_each = 0;
  for (const auto& segment : segments) {
    bytes -= rows * sizeof(int32_t);
    bytes_each += CacheSegment::padded(segment.size()) * sizeof(float) + kBookkeeping;
  }
  return std::clamp<double>(bytes / bytes_each, 0, rows);
}

KernelCache::KernelCache(const std::vector<std::vector<int32_t>>& segments, size_t rows,
                         size_t capacity)
    : places_(rows) {
  size_t size = 0;
  for (const auto& segment : segments) size += capacity * CacheSegment::padded(segment.size());
  memory_ = Buffer<float>(size);
  float* next = memory_.data();
  for (const auto& segment : segments) {
    for (int32_t position = 0; position < std::ssize(segment); ++position) {
      places_[segment[position]] = {static_cast<int32_t>(segments_.size()), position};
    }
    segments_.emplace_back(segment, rows, next, capacity);
    next += capacity * CacheSegment::padded(segment.size());
  }
}

}  // namespace softmargin
