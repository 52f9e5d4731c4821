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
  // A batch of rows' entries, by the kind of their column.
  struct Scratch {
    std::vector<int32_t> frequent, rare;
    std::vector<Real> frequent_values, rare_values;
    std::vector<size_t> frequent_ends, rare_ends;
  };

  InvertedIndex(size_t columns, std::span<const int32_t> frequent)
      : frequent_(frequent.size()), slots_(columns) {
    for (size_t at = 0; at < frequent.size(); ++at) slots_[frequent[at]] = at + 1;
  }

  // Products will be `stride` long, a whole number of tiles.
  void assign(const Matrix& x, std::span<const int32_t> rows, size_t stride) {
    stride_ = stride;
    // An odd number of lines apart, the vectors spread over all of the cache's sets.
    spacing_ = (ceil_div(stride, kPerLine<Real>) | 1) * kPerLine<Real>;
    for (const size_t j : rare_) slots_[j] = 0;
    size_t entries = 0, lists = 0;
    for (const int32_t i : rows) entries += x.row_size(i);
    rare_.resize(entries + 1);
    list_ends_.assign(entries + 1, 0);
    // No branch could guess a column's kind. So list 0 and vector 0 take what is not theirs.
    for_each_nonzero(x, rows, [&](size_t, size_t j, Real) SOFTMARGIN_INLINE {
      const bool is_new = slots_[j] == 0;
      rare_[lists] = j;
      lists += is_new;
      slots_[j] -= is_new * lists;
      ++list_ends_[std::max(-slots_[j], 0)];
    });
    rare_.resize(lists);
    // Each end starts at its list's beginning, and reaches the end as the list is filled.
    size_t postings = 1;
    list_ends_[0] = 0;
    for (size_t list = 1; list <= lists; ++list)
      postings += std::exchange(list_ends_[list], postings);
    vectors_.reset((frequent_ + 1) * spacing_);
    postings_.assign(postings + kPostingsAtOnce, {});
    for_each_nonzero(x, rows, [&](size_t position, size_t j, Real value) SOFTMARGIN_INLINE {
      vectors_[std::max(slots_[j], 0) * spacing_ + position] = value;
      size_t& end = list_ends_[std::max(-slots_[j], 0)];
      postings_[end] = {static_cast<int32_t>(position), value};
      end += slots_[j] < 0;
    });
    list_ends_[0] = 1;
  }

  // products[r * stride + c] is that of rows[r] with indexed row c.
  void multiply(const Matrix& x, std::span<const int32_t> rows, Real* products,
                Scratch& scratch) const {
    sort_entries(x, rows, scratch);
    // All the rows use one strip of the vectors while it is in the nearest cache.
    constexpr int kStrip = (kRegisterBytes == 64 ? 2 : 4) * kTileColumns<Real>;
    for_each_span<kStrip, kTileColumns<Real>>(stride_, [&]<int N>(size_t start) SOFTMARGIN_INLINE {
      for (size_t r = 0; r < rows.size(); ++r) {
        const size_t first = scratch.frequent_ends[r];
        const SparseRow<Real, int32_t> row{&scratch.frequent_values[first],
                                           &scratch.frequent[first],
                                           scratch.frequent_ends[r + 1] - first};
        dot<Real, N>(row, &vectors_[start], spacing_).store(products + r * stride_ + start);
      }
    });
    for (size_t r = 0; r < rows.size(); ++r, products += stride_) {
      for (size_t at = scratch.rare_ends[r]; at < scratch.rare_ends[r + 1]; ++at) {
        const int32_t list = -scratch.rare[at];
        const Real value = scratch.rare_values[at];
        // Most lists are short, and adding a few zeros is quicker than a wrong guess at the end.
        for (size_t p = list_ends_[list - 1], end = list_ends_[list]; p < end;) {
          for (size_t k = 0; k < kPostingsAtOnce; ++k, ++p)
            products[postings_[p].position] +=
                value * static_cast<Real>(p < end) * postings_[p].value;
        }
      }
    }
  }

 private:
  static constexpr size_t kPostingsAtOnce = 4;

  struct Posting {
    int32_t position;
    Real value;
  };

  void sort_entries(const Matrix& x, std::span<const int32_t> rows, Scratch& scratch) const {
    size_t room = 1;
    for (const int32_t i : rows) room += x.row_size(i);
    if (scratch.rare.size() < room) {
      for (auto* slots : {&scratch.frequent, &scratch.rare}) slots->resize(room);
      for (auto* values : {&scratch.frequent_values, &scratch.rare_values}) values->resize(room);
    }
    for (auto* ends : {&scratch.frequent_ends, &scratch.rare_ends}) ends->resize(rows.size() + 1);
    for (size_t r = 0, frequent = 0, rare = 0; r < rows.size(); ++r) {
      if (r + 4 < rows.size()) prefetch_row(x, rows[r + 4]);
      x.for_each_entry(rows[r], [&](size_t j, auto value) SOFTMARGIN_INLINE {
        const int32_t slot = slots_[j];
        scratch.frequent[frequent] = scratch.rare[rare] = slot;
        scratch.frequent_values[frequent] = scratch.rare_values[rare] = value;
        frequent += (slot > 0) & (value != 0);
        rare += (slot < 0) & (value != 0);
      });
      scratch.frequent_ends[r + 1] = frequent;
      scratch.rare_ends[r + 1] = rare;
    }
  }

  template <class F>
  static void for_each_nonzero(const Matrix& x, std::span<const int32_t> rows, F f) {
    for (size_t position = 0; position < rows.size(); ++position) {
      x.for_each_entry(rows[position], [&](size_t j, auto value) {
        if (value != 0) f(position, j, static_cast<Real>(value));
      });
    }
  }

  size_t frequent_, stride_ = 0, spacing_ = 0;
  Buffer<int32_t> slots_;  // by column: its vector if positive, minus its list if negative
  std::vector<int32_t> rare_;
  Buffer<Real> vectors_;
  std::vector<size_t> list_ends_;
  std::vector<Posting> postings_;
};

}  // namespace softmargin
