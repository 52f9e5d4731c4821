// Copies of a matrix in another order. They keep its format and the width of its values.
#pragma once

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"

namespace softmargin {

[[nodiscard]] OwnedMatrix transposed(const Matrix& x, const Supervision& supervision);

[[nodiscard]] OwnedMatrix take_rows(const Matrix& x, const int32_t* rows, size_t count);

}  // namespace softmargin
