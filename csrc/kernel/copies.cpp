#include "kernel/copies.hpp"

namespace softmargin {

SparseRows::SparseRows(const FeatureSpace& space, const Matrix& x, Team& team) : view_(x) {
  if (space.is_dense() || x.is_sparse()) return;
  const auto for_each_row = [&](auto f) {
    team.for_ranges(x.rows, grain_for(x.columns), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) x.visit_row(i, [&](auto row) { f(i, row); });
    });
  };
  Buffer<int64_t> sizes(x.rows + 1);
  for_each_row([&](size_t i, auto row) {
    sizes[i + 1] = row.size - std::count(row.values, row.values + row.size, 0);
  });
  copy_ = OwnedMatrix::sparse<double>(x.columns, std::move(sizes));
  view_ = copy_.view();
  for_each_row([&](size_t i, auto row) {
    // A zero is written too, and then overwritten, which spares a branch.
    for (int64_t to = view_.begins[i], end = view_.ends[i], j = 0; to < end; ++j) {
      copy_.typed_values<double>()[to] = row.values[j];
      copy_.typed_indices()[to] = j;
      to += row.values[j] != 0;
    }
  });
}

RoundedRows::RoundedRows(const FeatureSpace& space, const Matrix& x, Team& team)
    : space_(space.for_expanded_rows()),
      copy_(OwnedMatrix::dense<float>(x.rows, x.columns)),
      view_(copy_.view()) {
  team.for_ranges(x.rows, grain_for(x.columns / 8), [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      space.expand(x, i, copy_.typed_values<float>() + i * x.columns);
  });
}

}  // namespace softmargin
