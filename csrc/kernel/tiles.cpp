#include "kernel/tiles.hpp"

#include <cmath>

#include "base/elementary.hpp"
#include "base/row_ops.hpp"
#include "base/tile.hpp"
#include "kernel/spatial_order.hpp"

namespace softmargin {
namespace {

constexpr size_t kMaxRows = 192;               // of a tile
constexpr size_t kRowsInATask = 4 * kMaxRows;  // No tile crosses from one task to the next.

// Σ f(a_j, b_j, ...) over lists whose length is a whole number of vectors.
template <class F, class... Lists>
SOFTMARGIN_INLINE inline double sum_over(size_t size, F f, const Lists*... lists) {
  using V = Vector<double>;
  V sum = 0;
  for (size_t j = 0; j < size; j += V::kSize) sum += f(V::load(lists + j)...);
  return sum.sum();
}

// `rows` are `width` apart.
template <class Real>
Tile<Real> make_tile(const double* rows, size_t first, size_t count, size_t width, double scale) {
  using V = Vector<double>;
  Tile<Real> tile{first, count, round_up(count, kTileColumns<Real>), {}, {}, {}};
  tile.box.resize(2 * width);
  for (size_t j = 0; j < width; j += V::kSize) {
    V low = V::load(rows + j), high = low;
    for (size_t r = 1; r < count; ++r) {
      low = min(low, V::load(rows + r * width + j));
      high = max(high, V::load(rows + r * width + j));
    }
    const V centre = low + (high - low) * 0.5;
    centre.store(&tile.box[j]);
    max(high - centre, centre - low).store(&tile.box[width + j]);
  }
  for (size_t j = 0; j < width; ++j) {
    if (tile.box[width + j] > 0) tile.varying.push_back(j);
  }
  tile.offsets = Buffer<Real>((tile.varying.size() + 1) * tile.stride);
  Real* __restrict norms = &tile.offsets[tile.varying.size() * tile.stride];
  for (Real* __restrict offsets = tile.offsets.data(); const size_t j : tile.varying) {
    const double centre = tile.box[j];
    for (size_t r = 0; r < count; ++r) offsets[r] = scale * (rows[r * width + j] - centre);
    for (size_t r = 0; r < count; ++r) norms[r] += offsets[r] * offsets[r];
    offsets += tile.stride;
  }
  return tile;
}

// Writes the source's rows as seen from the target's centre: 2 w for each of the target's varying
// columns, and then ‖w‖², each kMaxRows long. `shift` is the scaled difference of the centres.
template <class Real>
void shift_rows(const Tile<Real>& source, const Tile<Real>& target, double* shift, size_t width,
                Real* out) {
  using V = Vector<Real>;
  const size_t length = round_up(source.count, V::kSize), depth = target.varying.size();
  Real* norms = out + depth * kMaxRows;
  std::fill_n(norms, length, 0);
  size_t own = 0;
  const auto fill_until = [&](int32_t column) {
    for (; own < depth && target.varying[own] < column; ++own)
      std::fill_n(out + own * kMaxRows, length, 2 * shift[target.varying[own]]);
  };
  for (const Real* offsets = source.offsets.data(); const int32_t j : source.varying) {
    fill_until(j);
    Real* doubled = own < depth && target.varying[own] == j ? out + own++ * kMaxRows : nullptr;
    const Real step = std::exchange(shift[j], 0);
    for (size_t s = 0; s < length; s += V::kSize) {
      const V w = V::load(offsets + s) + step;
      (w * w).add_to(norms + s);
      if (doubled) (w + w).store(doubled + s);
    }
    offsets += source.stride;
  }
  fill_until(width);
  const Real constant = contiguous_dot<double>(shift, shift, width);
  for (size_t s = 0; s < length; s += V::kSize) V(constant).add_to(norms + s);
}

}  // namespace

template <class Real>
Tiles<Real>::Tiles(const Matrix& x, Rows rows, double gamma, Team& team)
    : rows_(rows.size()),
      columns_(round_up(x.columns, kPerRegister<double>)),
      scale_(std::sqrt(gamma) * std::sqrt(std::numbers::log2e)) {
  std::vector<std::vector<Tile<Real>>> by_task(ceil_div(rows_, kRowsInATask));
  team.for_ranges(rows_, kRowsInATask, [&](size_t begin, size_t end) {
    Buffer<double> gathered((end - begin) * columns_);
    const auto row = [&](size_t at) { return &gathered[(at - begin) * columns_]; };
    for (size_t at = begin; at < end; ++at) {
      if (at + 8 < end) prefetch_row(x, rows[at + 8]);
      copy_row(x, rows[at], row(at));
    }
    const auto is_near = [&](size_t one, size_t other) {
      const auto squared_difference = [](auto a, auto b) { return (a - b) * (a - b); };
      return gamma * sum_over(columns_, squared_difference, row(one), row(other)) <= kTileReach;
    };
    for (size_t first = begin, last; first < end; first = last) {
      for (last = first + 1; last < std::min(first + kMaxRows, end) && is_near(first, last);)
        ++last;
      by_task[begin / kRowsInATask].push_back(
          make_tile<Real>(row(first), first, last - first, columns_, scale_));
    }
  });
  for (auto& tiles : by_task) std::ranges::move(tiles, std::back_inserter(tiles_));
}

template <class Real>
template <class Use>
void Tiles<Real>::for_each_run(const Tile<Real>& target, const Tiles& sources, Use use) const {
  using V = Pack<Real, kTileColumns<Real>>;
  const size_t width = columns_, depth = target.varying.size(), stride = target.stride;
  const double cutoff = std::numeric_limits<Real>::digits + std::log2(sources.rows_) / 2;
  const Real *offsets = target.offsets.data(), *norms = offsets + depth * stride;
  const double scale = scale_, *box = target.box.data();
  const auto squared_gap = [&](auto centre, auto half, auto other_centre, auto other_half) {
    const auto gap = scale * max(abs(centre - other_centre) - half - other_half, decltype(half)(0));
    return gap * gap;
  };
  Buffer<Real> shifted;
  Buffer<double> shift;
  alignas(kLineBytes) Real values[kTileRows * kMaxRows];

  for (const Tile<Real>& source : sources.tiles_) {
    const double* other = source.box.data();
    if (sum_over(width, squared_gap, box, box + width, other, other + width) > cutoff) continue;
    if (shift.size() == 0) shifted.reset((depth + 1) * kMaxRows), shift.reset(width);
    for (size_t j = 0; j < width; ++j) shift[j] = scale * (other[j] - box[j]);
    shift_rows(source, target, shift.data(), width, shifted.data());

    for (size_t top = 0; top < source.count; top += kTileRows) {
      const Real *left = &shifted[top], *source_norms = left + depth * kMaxRows;
      for (size_t t = 0; t < stride; t += V::kSize) {
        multiply_tile<Real>({left, 1, kMaxRows}, offsets + t, stride, depth,
                            [&](int s, const V& dots)
                                SOFTMARGIN_INLINE { dots.store(values + s * stride + t); });
      }
      // In a loop of its own, since its constants would push the sums out of their registers.
      const size_t count = std::min<size_t>(kTileRows, source.count - top);
      for (Real* row = values; const Real source_norm : std::span(source_norms, count)) {
        for (size_t t = 0; t < stride; t += V::kSize) {
          const V exponent = V::load(row + t) - (V::load(norms + t) + source_norm);
          exp2(max(exponent, V(kMinExponent<Real>))).store(row + t);
        }
        row += stride;
      }
      use(source.first + top, count, values);
    }
  }
}

template <class Real>
template <class F>
void Tiles<Real>::for_each_tile(size_t sources, Team& team, F f) const {
  team.for_ranges(tiles_.size(), grain_for(sources * kMaxRows / 2), [&](size_t begin, size_t end) {
    for (size_t at = begin; at < end; ++at) f(tiles_[at]);
  });
}

template <class Real>
void Tiles<Real>::add_products(const Tiles& sources, const Matrix& factors, double* sums,
                               Team& team) const {
  using V = Pack<Real, kTileColumns<Real>>;
  const size_t outputs = factors.columns;
  std::vector<Real> column(outputs == 1 ? sources.rows_ : 0);
  for (size_t s = 0; s < column.size(); ++s)
    factors.for_each_entry(s, [&](size_t, double factor) { column[s] = factor; });

  for_each_tile(sources.rows_, team, [&](const Tile<Real>& target) {
    const size_t stride = target.stride;
    Buffer<Real> by_output;
    size_t pending = 0;
    const auto flush = [&] {
      for (size_t t = 0; t < target.count; ++t) {
        for (size_t m = 0; m < outputs; ++m)
          sums[(target.first + t) * outputs + m] += by_output[m * stride + t];
      }
    };
    for_each_run(target, sources, [&](size_t first, size_t count, const Real* values) {
      if (pending == 0) by_output.reset(outputs * stride);
      for (size_t t = 0; t < stride && outputs == 1; t += V::kSize) {
        V sum = 0;
        for (size_t s = 0; s < count; ++s)
          sum += column[first + s] * V::load(values + s * stride + t);
        sum.add_to(&by_output[t]);
      }
      for (size_t s = 0; s < count && outputs > 1; ++s) {
        factors.for_each_entry(first + s, [&](size_t output, Real factor) SOFTMARGIN_INLINE {
          add_scaled(DenseRow<Real>{values + s * stride, stride}, Pack<Real, 1>(factor),
                     &by_output[output * stride], 1);
        });
      }
      // Short sums gather little rounding error.
      if ((pending += count) >= std::max(kMaxRows, 16 * outputs)) flush(), pending = 0;
    });
    if (pending > 0) flush();
  });
}

template <class Real>
void Tiles<Real>::write_block(Real* out, size_t stride, Team& team) const {
  for_each_tile(rows_, team, [&](const Tile<Real>& target) {
    for_each_run(target, *this, [&](size_t first, size_t count, const Real* values) {
      for (size_t s = 0; s < count; ++s) {
        std::copy_n(values + s * target.stride, target.count,
                    out + (first + s) * stride + target.first);
      }
    });
  });
}

template class Tiles<float>;
template class Tiles<double>;

}  // namespace softmargin
