#include "kernel/predict.hpp"

#include <cmath>

#include "base/row_subset.hpp"
#include "kernel/copies.hpp"
#include "kernel/products.hpp"
#include "kernel/spatial_order.hpp"
#include "kernel/tiles.hpp"

namespace softmargin {
namespace {

constexpr size_t kMinRowsForTiles =
    2000;  // With fewer on a side, ordering the other costs too much.

std::vector<int32_t> first_rows(size_t count) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

OwnedMatrix intercepts_for(const Matrix& x, const KernelModel& model) {
  const size_t machines = model.duals.columns;
  OwnedMatrix scores = OwnedMatrix::dense<double>(x.rows, machines);
  for (size_t i = 0; i < x.rows; ++i)
    std::copy_n(model.intercepts, machines, scores.typed_values<double>() + i * machines);
  return scores;
}

FeatureSpace space_of(const KernelModel& model, Team& team) {
  return {model.kernel, model.support, first_rows(model.support.rows), false, team};
}

// This looks at the model alone, so that a row's score does not depend on the other rows.
bool single_precision_suffices(const FeatureSpace& space, const KernelModel& model) {
  const Matrix& duals = model.duals;
  if (space.kernel().kind != KernelKind::rbf || !space.suits_single_precision()) return false;
  if (duals.rows * space.cost() < 20'000) return false;
  std::vector<double> squares(duals.columns);
  for (size_t s = 0; s < duals.rows; ++s) {
    const double scale = space.source_error(s);
    duals.for_each_entry(s,
                         [&](size_t m, double dual) { squares[m] += std::pow(scale * dual, 2); });
  }
  return std::numeric_limits<float>::epsilon() * std::sqrt(std::ranges::max(squares)) <= model.tol;
}

// Returns false, and adds nothing, if the rows lie too far apart for tiles.
template <class Real>
bool add_by_tiles(const Matrix& x, const KernelModel& model, double* scores, Team& team) {
  const auto sources = in_spatial_order(model.support, first_rows(model.support.rows), team);
  const Tiles<Real> support(model.support, sources, model.kernel.gamma, team);
  if (!tiles_pay(support.rows(), support.size())) return false;
  const auto targets = in_spatial_order(x, first_rows(x.rows), team);
  const Tiles<Real> rows(x, targets, model.kernel.gamma, team);
  if (!tiles_pay(rows.rows(), rows.size())) return false;

  const RowSubset duals(model.duals, sources);
  const size_t outputs = model.duals.columns;
  Buffer<double> sums(x.rows * outputs);
  rows.add_products(support, duals.view(), sums.data(), team);
  for (size_t t = 0; t < x.rows; ++t) {
    for (size_t m = 0; m < outputs; ++m) scores[targets[t] * outputs + m] += sums[t * outputs + m];
  }
  return true;
}

template <class Real>
class PanelScorer : public RowScorer {
 public:
  PanelScorer(const KernelModel& model, FeatureSpace space, Team& team)
      : model_(model), space_(std::move(space)), panel_(space_) {
    const Matrix& duals = model.duals;
    panel_.choose(model.support, first_rows(duals.rows), team);
    const auto list = [&](size_t, bool, auto add) {
      for (int32_t s = 0; s < static_cast<int32_t>(duals.rows); ++s) {
        duals.for_each_entry(s, [&](int32_t machine, double dual) { add({machine, s, dual}); });
      }
    };
    by_machine_ = compress<double>(1, list, duals.columns, duals.rows, team);
  }

  OwnedMatrix scores(const Matrix& x, const Supervision& supervision) const override {
    Team team(supervision);
    OwnedMatrix result = intercepts_for(x, model_);
    const int64_t* offsets = by_machine_.view().begins;
    panel_.for_each_row(x, first_rows(x.rows), team, [&](size_t i, const Real* values) {
      double* scores = result.typed_values<double>() + i * result.columns;
      for (size_t m = 0; m < result.columns; ++m) {
        const SparseRow<double, int32_t> duals{by_machine_.typed_values<double>() + offsets[m],
                                               by_machine_.typed_indices() + offsets[m],
                                               static_cast<size_t>(offsets[m + 1] - offsets[m])};
        scores[m] += dot<double, 1>(duals, values, 1)[0];
      }
    });
    return result;
  }

 private:
  KernelModel model_;
  FeatureSpace space_;
  Panel<Real> panel_;
  OwnedMatrix by_machine_;
};

}  // namespace

OwnedMatrix kernel_scores(const Matrix& x, const KernelModel& model,
                          const Supervision& supervision) {
  Team team(supervision);
  OwnedMatrix result = intercepts_for(x, model);
  if (model.support.rows == 0) return result;
  const FeatureSpace space = space_of(model, team);
  if (space.suits_tiles() && std::min(x.rows, model.support.rows) >= kMinRowsForTiles) {
    FeatureSpace tiled = space;
    tiled.limit_reach(kTileReach);
    const auto add =
        single_precision_suffices(tiled, model) ? add_by_tiles<float> : add_by_tiles<double>;
    if (add(x, model, result.typed_values<double>(), team)) return result;
  }
  const SparseRows support(space, model.support, team);
  const auto add =
      single_precision_suffices(space, model) ? add_products<float> : add_products<double>;
  add(space, x, first_rows(x.rows), support.view(), first_rows(model.support.rows), model.duals,
      result.typed_values<double>(), team);
  return result;
}

std::unique_ptr<RowScorer> row_scorer(const KernelModel& model, const Supervision& supervision) {
  Team team(supervision);
  FeatureSpace space = space_of(model, team);
  if (single_precision_suffices(space, model)) {
    return std::make_unique<PanelScorer<float>>(model, std::move(space), team);
  }
  return std::make_unique<PanelScorer<double>>(model, std::move(space), team);
}

}  // namespace softmargin
