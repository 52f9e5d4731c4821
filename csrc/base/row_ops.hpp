// Products of one row with a feature-major table: table[column * stride + output].
// With 16 float outputs, each entry of the row costs one cache line and one instruction.
#pragma once

#include "base/matrix.hpp"
#include "base/pack.hpp"

namespace softmargin {

template <class Sum, class A, class B>
SOFTMARGIN_INLINE inline Sum contiguous_dot(const A* a, const B* b, size_t size) {
  using V = Vector<Sum>;
  const auto term = [&](size_t at) SOFTMARGIN_INLINE { return V::load(a + at) * V::load(b + at); };
  Sum sum = 0;
  size_t at = 0;
  if (size >= V::kSize) {
    V even = 0, odd = 0;
    for (; at + 2 * V::kSize <= size; at += 2 * V::kSize) {
      even += term(at);
      odd += term(at + V::kSize);
    }
    for (; at + V::kSize <= size; at += V::kSize) even += term(at);
    sum = (even + odd).sum();
  }
  for (; at < size; ++at) sum += static_cast<Sum>(a[at]) * static_cast<Sum>(b[at]);
  return sum;
}

// Where a table outgrows the cache, the processor alone looks too few entries ahead to overlap the
// misses. On a smaller one, fetching ahead costs up to a tenth.
inline constexpr size_t kEntriesAhead = 40;
template <class Weight>
bool needs_fetching(const Matrix& x, size_t width) {
  const size_t megabytes =
      x.stored <= kEntriesAhead * x.rows ? 2 : 10;  // Short rows overlap least.
  return width > 1 && x.is_sparse() && x.columns * width * sizeof(Weight) > megabytes << 20;
}

template <class Weight>
SOFTMARGIN_INLINE inline void prefetch_outputs(const Weight* weights, size_t count) {
  for (size_t k = 0; k < count; k += kPerLine<Weight>) __builtin_prefetch(weights + k);
}

// The scores of N adjacent outputs.
template <class Sum, int N, class Row, class Weight>
SOFTMARGIN_INLINE inline Pack<Sum, N> dot(const Row& row, const Weight* table, size_t stride,
                                          bool fetches_ahead = false) {
  if constexpr (Row::kDense && N == 1) {
    if (stride == 1) return contiguous_dot<Sum>(row.values, table, row.size);
  }
  using Scores = Pack<Sum, N>;
  const auto term = [&](size_t at) SOFTMARGIN_INLINE {
    return static_cast<Sum>(row.values[at]) * Scores::load(table + row.column(at) * stride);
  };
  // Independent sums hide the latency of the additions.
  constexpr int kChains = std::max(1, 4 / Scores::kParts);
  Scores sums[kChains];
  for (Scores& sum : sums) sum = 0;
  size_t at = 0;
  for (; fetches_ahead && at + kEntriesAhead + kChains <= row.size; at += kChains) {
    for (int chain = 0; chain < kChains; ++chain) {
      prefetch_outputs(table + row.column(at + kEntriesAhead + chain) * stride, N);
      sums[chain] += term(at + chain);
    }
  }
  for (; at + kChains <= row.size; at += kChains) {
    for (int chain = 0; chain < kChains; ++chain) sums[chain] += term(at + chain);
  }
  for (; at < row.size; ++at) sums[0] += term(at);
  for (int chain = 1; chain < kChains; ++chain) sums[0] += sums[chain];
  return sums[0];
}

// Adds the row, times each of N factors, to N adjacent outputs.
template <class Real, int N, class Row>
SOFTMARGIN_INLINE inline void add_scaled(const Row row, const Pack<Real, N> factors, Real* table,
                                         size_t stride) {
  size_t at = 0;
  if constexpr (Row::kDense && N == 1) {
    using V = Vector<Real>;
    for (; stride == 1 && at + V::kSize <= row.size; at += V::kSize) {
      (factors[0] * V::load(row.values + at)).add_to(table + at);
    }
  }
  for (; at < row.size; ++at) {
    (static_cast<Real>(row.values[at]) * factors).add_to(table + row.column(at) * stride);
  }
}

// scores[0, width) = x_i · table. `Narrowest` divides the width.
template <int Widest, int Narrowest, class Sum, class Weight>
SOFTMARGIN_INLINE inline void multiply_row(const Matrix& x, size_t i, const Weight* table,
                                           size_t width, Sum* scores) {
  bool is_first = true;
  x.for_each_block(i, [&](auto row, size_t first) SOFTMARGIN_INLINE {
    for_each_span<Widest, Narrowest>(width, [&]<int N>(size_t k) SOFTMARGIN_INLINE {
      const auto sums = dot<Sum, N>(row, table + first * width + k, width,
                                    !row.kDense && needs_fetching<Weight>(x, width));
      is_first ? sums.store(scores + k) : sums.add_to(scores + k);
    });
    is_first = false;
  });
}

// table += x_i ⊗ factors[0, width), passing over groups of factors that are all zero.
template <int Group, class Real>
SOFTMARGIN_INLINE inline void add_row(const Matrix& x, size_t i, const Real* factors, size_t width,
                                      Real* table) {
  for (size_t k = 0; k < width; k += Group) {
    const auto group = Pack<Real, Group>::load(factors + k);
    if (!group.any_nonzero()) continue;
    x.for_each_block(i, [&](auto row, size_t first) SOFTMARGIN_INLINE {
      add_scaled(row, group, table + first * width + k, width);
    });
  }
}

template <class Row>
double squared_norm(const Row& row) {
  return contiguous_dot<double>(row.values, row.values, row.size);
}

inline double squared_norm(const Matrix& x, size_t i) {
  double sum = 0;
  x.for_each_block(i, [&](auto row, size_t) { sum += squared_norm(row); });
  return sum;
}

// Starts to fetch the head of a row. The hardware follows on from there.
SOFTMARGIN_INLINE inline void prefetch_row(const Matrix& x, size_t i, size_t entries = 128) {
  x.visit_row(i, [entries](auto row) SOFTMARGIN_INLINE {
    constexpr size_t kStep = kLineBytes / sizeof *row.values;
    const size_t size = std::min(row.size, entries);
    for (size_t at = 0; at < size + kStep; at += kStep) {
      __builtin_prefetch(row.values + std::min(at, size));
      if constexpr (!decltype(row)::kDense) __builtin_prefetch(row.columns + std::min(at, size));
    }
  });
}

// Starts to fetch the part of the table that `dot` reads before its own fetches arrive.
template <int N, class Weight>
SOFTMARGIN_INLINE inline void prefetch_table(const Matrix& x, size_t i, const Weight* table,
                                             size_t stride) {
  if (!needs_fetching<Weight>(x, stride)) return;
  x.visit_row(i, [&](auto row) SOFTMARGIN_INLINE {
    for (size_t at = 0; at < std::min(row.size, kEntriesAhead); ++at) {
      prefetch_outputs(table + row.column(at) * stride, std::min<size_t>(N, stride));
    }
  });
}

}  // namespace softmargin
