// One borrowed view for every matrix. The format is resolved a row at a time, so an
// algorithm is compiled once and only its innermost loops are compiled for each format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/pack.hpp"

namespace softmargin {

template <class Value>
struct DenseRow {
  static constexpr bool kDense = true;
  const Value* values;
  size_t size;
  size_t column(size_t at) const { return at; }
};

template <class Value, class Index>
struct SparseRow {
  static constexpr bool kDense = false;
  const Value* values;
  const Index* columns;
  size_t size;
  size_t column(size_t at) const { return static_cast<size_t>(columns[at]); }
};

struct Matrix {
  size_t rows = 0;
  size_t columns = 0;
  const void* values = nullptr;
  bool double_values = true;

  // Sparse only. Row i is entries begins[i] to ends[i], in any order of columns.
  const void* indices = nullptr;
  bool long_indices = false;
  const int64_t* begins = nullptr;
  const int64_t* ends = nullptr;
  size_t stored = 0;

  // Sparse only. The last `tail_columns` columns may be a dense block, such as an embedding. Linear
  // machines with the L2 penalty read it. `visit_row` and `row_size` leave it out.
  const float* tail = nullptr;
  size_t tail_columns = 0;
  const int32_t* tail_rows = nullptr;  // each row's place in the block, if that is not its number

  bool is_sparse() const { return begins != nullptr; }
  size_t row_size(size_t i) const { return is_sparse() ? ends[i] - begins[i] : columns; }

  size_t entries() const { return is_sparse() ? stored + rows * tail_columns : rows * columns; }
  size_t mean_row_size() const { return entries() / std::max<size_t>(rows, 1) + 1; }

  template <class F>
  SOFTMARGIN_INLINE decltype(auto) visit_row(size_t i, F&& f) const {
    return double_values ? visit_as<double>(i, f) : visit_as<float>(i, f);
  }

  // Calls f(row, first) for each block of a row, whose columns count from `first`.
  template <class F>
  SOFTMARGIN_INLINE void for_each_block(size_t i, F&& f) const {
    visit_row(i, [&](auto row) SOFTMARGIN_INLINE { f(row, size_t{0}); });
    if (tail_columns == 0) [[likely]]
      return;
    const size_t place = tail_rows ? tail_rows[i] : i;
    f(DenseRow<float>{tail + place * tail_columns, tail_columns}, columns - tail_columns);
  }

  // Calls f(column, value) for the stored entries of a row.
  template <class F>
  SOFTMARGIN_INLINE void for_each_entry(size_t i, F&& f) const {
    for_each_block(i, [&](auto row, size_t first) SOFTMARGIN_INLINE {
      for (size_t at = 0; at < row.size; ++at) f(first + row.column(at), row.values[at]);
    });
  }

 private:
  template <class Value, class F>
  SOFTMARGIN_INLINE decltype(auto) visit_as(size_t i, F& f) const {
    const auto* typed = static_cast<const Value*>(values);
    if (!is_sparse()) return f(DenseRow<Value>{typed + i * columns, columns});
    return long_indices ? f(sparse_row<int64_t>(typed, i)) : f(sparse_row<int32_t>(typed, i));
  }

  template <class Index, class Value>
  SOFTMARGIN_INLINE SparseRow<Value, Index> sparse_row(const Value* typed, size_t i) const {
    return {typed + begins[i], static_cast<const Index*>(indices) + begins[i],
            static_cast<size_t>(ends[i] - begins[i])};
  }
};

}  // namespace softmargin
