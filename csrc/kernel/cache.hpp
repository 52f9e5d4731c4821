// Kernel values kept for all the machines of a fit.
//
// The rows are divided into segments, which for pairwise machines are the classes. An entry
// holds one source row's values over one segment. So the values within a class, which every
// pair with that class needs, are computed once.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/kernel_matrix.hpp"

namespace softmargin {

// The entries of one segment. When they are all taken, one that was not used lately goes.
class CacheSegment {
 public:
  // `values` stays valid until it is given back. Null if there is nothing to read or fill.
  struct Loan {
    float* values = nullptr;
    bool is_filled = false;
  };

  CacheSegment(std::vector<int32_t> rows, size_t sources, float* memory, size_t capacity);

  Rows rows() const { return rows_; }
  static size_t padded(size_t rows);

  // The source's entry, or with `may_claim` an empty one, which the borrower must fill.
  Loan borrow(int32_t source, bool may_claim);
  void give_back(const Loan& loan);

  bool has_room(size_t entries);
  void forget(Rows sources);

 private:
  struct Slot {
    int32_t source;
    int32_t borrowers = 0;
    bool is_filled = false;
    bool was_used = true;
  };

  int64_t find_room();

  std::vector<int32_t> rows_;
  float* memory_;
  size_t capacity_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::vector<int32_t> vacant_;
  std::vector<int32_t> slot_of_source_;  // or −1
  size_t hand_ = 0;
};

class KernelCache {
 public:
  // How many entries each segment can have within `bytes`, bookkeeping included.
  static size_t capacity(const std::vector<std::vector<int32_t>>& segments, size_t rows,
                         double bytes);

  KernelCache(const std::vector<std::vector<int32_t>>& segments, size_t rows, size_t capacity);

  struct Place {
    int32_t segment, position;
  };
  Place place_of(int32_t row) const { return places_[row]; }
  CacheSegment& segment(size_t index) { return segments_[index]; }

 private:
  Buffer<float> memory_;  // takes up pages only as it is used
  std::deque<CacheSegment> segments_;
  std::vector<Place> places_;
};

}  // namespace softmargin
