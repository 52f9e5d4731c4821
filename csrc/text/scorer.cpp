#include "text/scorer.hpp"

#include "base/scoring.hpp"

namespace softmargin {

void Scorer::score(const std::vector<std::vector<std::string_view>>& fields, double* scores,
                   const Supervision& supervision) const {
  Team team(supervision);
  share_out(fields[0], team, [&](size_t, size_t begin, size_t end) {
    team.checkpoint();
    Reader reader;
    std::vector<int32_t> columns;
    std::vector<float> values;
    for (size_t row = begin; row < end; ++row) {
      int64_t span[2] = {};
      size_t first_column = 0;
      for (const auto& [field, family, weighting] : blocks) {
        const Bag bag = reader.bag(fields[field][row], family, team);
        const size_t at = std::exchange(span[1], span[1] + bag.columns);
        columns.resize(span[1]);
        values.resize(span[1]);
        weigh_row(bag, weighting, first_column, columns.data() + at, values.data() + at);
        first_column += family.columns();
      }
      const Matrix x{.rows = 1,
                     .columns = first_column,
                     .values = values.data(),
                     .double_values = false,
                     .indices = columns.data(),
                     .begins = span,
                     .ends = span + 1};
      score_row(x, 0, weights, intercepts, scores + row * weights.columns);
    }
  });
}

}  // namespace softmargin
