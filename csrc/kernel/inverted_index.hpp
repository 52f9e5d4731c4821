// Dot products of any row with a few hundred sparse rows, through their columns.
#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/row_ops.hpp"
#include "base/tile.hpp"

namespace softmargin {

// A frequent column is held as a dense vector over the indexed rows, and a rare one as a list
// of postings. Which is which is fixed, so a product does not depend on the other rows.
template <class Real>
class InvertedIndex {
 public:
  struct Scratch {
    std::vector<int32_t> frequent, rare;
    std::vector<Real> frequent_values, rare_values;
  };

  InvertedIndex(size_t columns, std::span<const int32_t> frequent)
      : frequent_(frequent.size()), slots_(columns) {
    for (size_t at = 0; at < frequent.size(); ++at) slots_[frequent[at]] = at + 1;
  }

  // Products will be `stride` long, a whole number of tiles.
  void assign(const Matrix& x, std::span<const int32_t> rows, size_t stride) {
    stride_ = stride;
    for (const size_t j : rare_) slots_[j] = 0;
    rare_.clear();
    list_ends_.assign(1, 0);
    for_each_nonzero(x, rows, [&](size_t, size_t j, Real) {
      if (slots_[j] == 0) {
        rare_.push_back(j);
        list_ends_.push_back(0);
        slots_[j] = -static_cast<int32_t>(rare_.size());
      }
      if (slots_[j] < 0) ++list_ends_[-slots_[j]];
    });
    // Each end starts at its list's beginning, and reaches the end as the list is filled.
    size_t postings = 0;
    for (size_t& end : list_ends_) postings += std::exchange(end, postings);
    vectors_.reset((frequent_ + 1) * stride);
    postings_.resize(postings);
    for_each_nonzero(x, rows, [&](size_t position, size_t j, Real value) {
      if (slots_[j] > 0) {
        vectors_[slots_[j] * stride + position] = value;
      } else {
        postings_[list_ends_[-slots_[j]]++] = {static_cast<int32_t>(position), value};
      }
    });
  }

  void multiply(const Matrix& x, size_t i, Real* products, Scratch& scratch) const {
    if (const size_t room = x.row_size(i) + 1; scratch.rare.size() < room) {
      scratch = {std::vector<int32_t>(room), std::vector<int32_t>(room), std::vector<Real>(room),
                 std::vector<Real>(room)};
    }
    size_t frequent = 0, rare = 0;
    x.for_each_entry(i, [&](size_t j, auto value) SOFTMARGIN_INLINE {
      const int32_t slot = slots_[j];
      scratch.frequent[frequent] = scratch.rare[rare] = slot;
      scratch.frequent_values[frequent] = scratch.rare_values[rare] = value;
      frequent += (slot > 0) & (value != 0);
      rare += (slot < 0) & (value != 0);
    });

    const SparseRow<Real, int32_t> row{scratch.frequent_values.data(), scratch.frequent.data(),
                                       frequent};
    for_each_span<kRegisters / 8 * kTileColumns<Real>, kTileColumns<Real>>(
        stride_, [&]<int N>(size_t start) SOFTMARGIN_INLINE {
          dot<Real, N>(row, &vectors_[start], stride_).store(products + start);
        });
    for (size_t at = 0; at < rare; ++at) {
      const int32_t list = -scratch.rare[at];
      const Real value = scratch.rare_values[at];
      for (size_t p = list_ends_[list - 1]; p < list_ends_[list]; ++p) {
        products[postings_[p].position] += value * postings_[p].value;
      }
    }
  }

 private:
  struct Posting {
    int32_t position;
    Real value;
  };

  template <class F>
  static void for_each_nonzero(const Matrix& x, std::span<const int32_t> rows, F f) {
    for (size_t position = 0; position < rows.size(); ++position) {
      x.for_each_entry(rows[position], [&](size_t j, auto value) {
        if (value != 0) f(position, j, static_cast<Real>(value));
      });
    }
  }

  size_t frequent_, stride_ = 0;
  Buffer<int32_t> slots_;  // by column: its vector if positive, minus its list if negative
  std::vector<int32_t> rare_;
  Buffer<Real> vectors_;
  std::vector<size_t> list_ends_;
  std::vector<Posting> postings_;
};

}  // namespace softmargin
