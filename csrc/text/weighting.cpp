#include "text/weighting.hpp"

namespace softmargin {
namespace {

template <class Value>
OwnedMatrix weigh_as(std::span<const WeightedBags> parts, Selection selection, Team& team) {
  const size_t rows = selection.size;
  Buffer<int64_t> sizes(rows + 1);
  size_t columns = 0;
  for (const WeightedBags& part : parts) {
    columns += part.bags->columns;
    for (size_t row = 0; row < rows; ++row)
      sizes[row + 1] += part.bags->rows[selection[row]].columns;
  }
  using Stored = std::conditional_t<sizeof(Value) == 8, double, float>;
  OwnedMatrix matrix = OwnedMatrix::sparse<Stored>(columns, std::move(sizes));
  const Matrix view = matrix.view();

  // Long ranges, so that threads seldom wait for each other's first touch of a huge page.
  const size_t grain =
      grain_for(view.mean_row_size()) * std::clamp<size_t>(view.stored >> 20, 1, 8);
  team.for_ranges(rows, grain, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) {
      size_t at = view.begins[row], first_column = 0;
      for (const auto& [bags, weighting] : parts) {
        const Bag& bag = bags->rows[selection[row]];
        weigh_row(bag, weighting, first_column, matrix.typed_indices() + at,
                  matrix.typed_values<Value>() + at);
        at += bag.columns;
        first_column += bags->columns;
      }
    }
  });
  return matrix;
}

}  // namespace

OwnedMatrix weigh(std::span<const WeightedBags> parts, Selection selection, Precision precision,
                  const Supervision& supervision) {
  Team team(supervision);
  if (precision == Precision::float32) return weigh_as<float>(parts, selection, team);
  if (precision == Precision::float64) return weigh_as<double>(parts, selection, team);
  return weigh_as<int64_t>(parts, selection, team);
}

}  // namespace softmargin
