#include "kernel/spatial_order.hpp"

#include <numeric>

namespace softmargin {
namespace {

constexpr size_t kLeafRows = 24, kRowsForThreads = 4096;
constexpr int kMaxDepth = 200;  // Heavy tails can peel off one row at a time.

struct Split {
  size_t column;
  double value;
};

// At the mean, which a few far rows cannot drag to where it divides nothing.
Split choose_split(const Matrix& x, Rows rows) {
  const size_t count = std::clamp<size_t>(rows.size() / 4, 12, 128), width = x.columns;
  std::vector<double> row(width), sums(width);
  copy_row(x, rows[0], row.data());
  std::vector<double> low = row, high = row;
  for (size_t s = 0; s < count; ++s) {
    copy_row(x, rows[s * rows.size() / count], row.data());
    for (size_t j = 0; j < width; ++j) {
      low[j] = std::min(low[j], row[j]);
      high[j] = std::max(high[j], row[j]);
      sums[j] += row[j];
    }
  }
  size_t widest = 0;
  for (size_t j = 1; j < width; ++j) {
    if (high[j] - low[j] > high[widest] - low[widest]) widest = j;
  }
  return {widest, std::clamp(sums[widest] / count, low[widest], high[widest])};
}

double value_at(const Matrix& x, size_t i, size_t column) {
  return x.visit_row(i, [&](auto row) -> double {
    if constexpr (row.kDense) return row.values[column];
    for (size_t at = 0; at < row.size; ++at) {
      if (static_cast<size_t>(row.column(at)) == column) return row.values[at];
    }
    return 0;
  });
}

void arrange(const Matrix& x, std::span<int32_t> rows, int depth, Team& team) {
  if (rows.size() <= kLeafRows || depth == kMaxDepth) return;
  const Split split = choose_split(x, rows);
  // No branch waits for a value, so the cache's misses overlap.
  std::vector<int32_t> above(rows.size());
  size_t below = 0, moved = 0;
  for (const int32_t row : rows) {
    const bool is_below = value_at(x, row, split.column) <= split.value;
    rows[below] = above[moved] = row;
    below += is_below;
    moved += !is_below;
  }
  std::copy_n(above.begin(), moved, rows.begin() + below);
  above = std::vector<int32_t>();
  if (moved == 0) below /= 2;  // The sample was all alike.

  const auto arrange_side = [&](size_t side) {
    arrange(x, side == 0 ? rows.first(below) : rows.subspan(below), depth + 1, team);
  };
  if (rows.size() >= kRowsForThreads) return team.for_each(2, arrange_side);
  arrange_side(0);
  arrange_side(1);
}

}  // namespace

std::vector<int32_t> in_spatial_order(const Matrix& x, Rows rows, Team& team) {
  std::vector<int32_t> order(rows.begin(), rows.end());
  arrange(x, order, 0, team);
  return order;
}

}  // namespace softmargin
